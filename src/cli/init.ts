import { constants, copyFileSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../base/errors.js";
import { writeLines } from "../base/json-lines.js";
import { packagePath, shellPath } from "../base/paths.js";
import { commandName } from "./format.js";
import { dateRows, parcelRows } from "./init-rows.js";
import { print, printable, table } from "./terminal.js";

const dataFile = "problems.jsonl";
const uses: Record<string, string> = {
  [dataFile]: "the problems, one a line",
  "agent.ts": "the loop that calls the model and its tool",
  "reward.ts": "the check",
  "train.yaml": "the model and the settings",
};

/** Writes all of a project's files or none, and never over one of the user's. Returns their names. */
function writeProject(folder: string, kind: "reward" | "agent"): string[] {
  const template = packagePath("templates", kind);
  const copied = readdirSync(template).sort();
  const taken = [dataFile, ...copied].filter((name) => existsSync(join(folder, name)));
  if (taken.length > 0)
    throw new InputError(
      `${resolve(folder)} already has ${taken.join(", ")}. Name another folder, as in rlvr init my-task`,
    );
  mkdirSync(folder, { recursive: true });
  writeLines(join(folder, dataFile), kind === "agent" ? parcelRows() : dateRows());
  for (const name of copied) copyFileSync(join(template, name), join(folder, name), constants.COPYFILE_EXCL);
  return [dataFile, ...copied];
}

function nextCommands(folder: string): string[][] {
  const config = shellPath(join(folder, "train.yaml"));
  const run = shellPath(join(folder, "runs", "first"));
  return [
    [`train ${config} --dry-run`, "see what the model is shown, and whether it can learn"],
    [`train ${config} --out ${run}`, "train, and measure before and after"],
    [`chat ${run}`, "talk to the result"],
  ].map(([command, use]) => [`  ${commandName} ${command}`, `# ${use}`]);
}

export function define(command: Command): void {
  command
    .argument("[folder]", "where to write it", ".")
    .option("--agent", "Train behind an agent that calls a tool, in place of a single reply.")
    .action((folder: string, { agent }: { agent?: boolean }) => {
      const files = writeProject(folder, agent ? "agent" : "reward");
      const written = table(files.map((name) => [`  ${shellPath(join(folder, name))}`, uses[name] ?? ""]));
      print(printable(`Wrote:\n${written}\n\nNext:\n${table(nextCommands(folder))}`));
    });
}
