// Picks the command and turns errors into exit codes. Only the chosen command's code is loaded.

import { inspect } from "node:util";
import { Command, CommanderError } from "commander";
import { codeOf, InputError, messageOf, RunError } from "../base/errors.js";
import { version } from "../base/version.js";
import { printable, warn } from "./terminal.js";

/** Each is a file of this folder that exports `define(command)`. */
const commands: Record<string, string> = {
  setup: "find or install LibTorch, build the addon, print the device",
  init: "write a small working project to start from",
  train: "train a model on problems and rewards",
  tune: "try several values of a setting, and write the config that does best",
  eval: "measure a model, or compare it with a baseline",
  sample: "best-of-N answers, and training data from verified samples",
  grade: "score existing completions",
  lint: "check traces or free-form steps",
  audit: "try to earn a reward without solving the task",
  replay: "show what other reward weights would have done to the advantages",
  study: "run arms by seeds, with frozen predictions and controls",
  view: "a live dashboard of runs, evaluations and studies",
  export: "write a run's weights for other tools",
  chat: "talk to a model or run, with its tools",
  serve: "an OpenAI-compatible server for a model or run",
};

async function main(args: string[]): Promise<void> {
  const program = new Command("rlvr")
    .description("Reinforcement learning from verifiable rewards")
    .version(version)
    .exitOverride();
  const chosen = args[0] === "help" ? args[1] : args[0];
  for (const [name, summary] of Object.entries(commands)) {
    const command = program.command(name).description(summary);
    if (name !== chosen) continue;
    const module = (await import(`./${name}.js`)) as { define(command: Command): void };
    module.define(command);
  }
  await program.parseAsync(args, { from: "user" });
}

const noRoom = ["ENOSPC", "EDQUOT", "EFBIG"];

function report(error: unknown): number {
  if (noRoom.includes(codeOf(error) ?? "")) {
    console.error(
      `rlvr: there is no room to write (${messageOf(error)}). What was saved before is intact. ` +
        "Free some disk space and give the command again, for train with --resume.",
    );
    return 3;
  }
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if ((error as Error | undefined)?.name === "AbortError") return 130;
  const explained =
    error instanceof InputError || error instanceof RunError || codeOf(error)?.match(/^E[A-Z]+$/);
  console.error(explained ? printable(`rlvr: ${messageOf(error)}`) : printable(inspect(error)));
  return error instanceof InputError ? 2 : 3;
}

/** All that these do is print, so once a reader such as `head` has seen enough, they are done. */
const onlyPrints = ["grade", "lint"].includes(process.argv[2] ?? "");
let ended = false;

// Any other command goes on with its work when nobody reads it any more.
process.stderr.on("error", () => {});
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") process.exit(report(error));
  ended ||= onlyPrints;
  if (onlyPrints) process.exit();
});
// Rewards have no reporter, and warn through Node.
process.removeAllListeners("warning").on("warning", ({ message }) => warn(message));
process.on("exit", (code) => {
  if (ended || code !== 0) return;
  console.error("rlvr: the process was ended before the command had finished");
  process.exitCode = 3;
});

main(process.argv.slice(2))
  .catch((error: unknown) => {
    process.exitCode = report(error);
  })
  .finally(() => {
    ended = true;
  });
