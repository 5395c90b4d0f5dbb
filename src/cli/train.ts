import type { Command } from "commander";
import { type DryRunOptions, dryRun } from "../api/dry-run.js";
import { type TrainOptions, train } from "../api/train.js";
import { InputError } from "../base/errors.js";
import { toJson } from "../base/json.js";
import { launchPlace } from "../base/launch.js";
import type { Config } from "../config/keys.js";
import { readConfig } from "../config/read.js";
import { trainConfigShape } from "../config/train.js";
import { addConfigFlags, configFromFlags } from "./config-flags.js";
import { describeDryRun } from "./dry-run-report.js";
import { terminalReporter } from "./reporter.js";
import { describeStages } from "./stage-report.js";
import { note, print } from "./terminal.js";
import { describeResult, progressPrinter } from "./train-report.js";

/** Each stage gets a printer of its own, so that its time left owes nothing to the stage before. */
function stagedPrinter(): Pick<TrainOptions, "onStage" | "onStep" | "onEvaluation"> {
  let printer = progressPrinter();
  return {
    onStage({ name, method, index, stages }) {
      printer = progressPrinter();
      note(`\nStage ${index + 1} of ${stages}: ${name}${name === method ? "" : ` (${method})`}`);
    },
    onStep: (...event) => printer.onStep(...event),
    onEvaluation: (...event) => printer.onEvaluation(...event),
  };
}

async function printDryRun(config: Config, flags: Record<string, unknown>): Promise<void> {
  if (flags.resume) throw new InputError("--dry-run tries a new run. Leave --resume out.");
  const report = await dryRun({ ...config, ...terminalReporter() } as DryRunOptions);
  print(flags.json ? toJson(report) : describeDryRun(report));
}

export function define(command: Command): void {
  command.argument("[config]", "a YAML or JSON file, or recipe:NAME; flags override its keys");
  addConfigFlags(command, trainConfigShape);
  command
    .option("--resume", "Continue the run in --out.")
    .option(
      "--dry-run",
      "Train nothing: show the rows as the model sees them, sample a little, and give a verdict.",
    )
    .option("--json", "Print the result as one JSON object.")
    .action(async (file: string | undefined, flags: Record<string, unknown>) => {
      const config = configFromFlags(file === undefined ? {} : readConfig(file), flags, trainConfigShape);
      if (flags.dryRun) return printDryRun(config, flags);
      const controls = { ...terminalReporter(), ...stagedPrinter(), resume: flags.resume === true };
      const result = await train({ ...config, ...controls } as TrainOptions);
      if (launchPlace().rank > 0) return;
      if (flags.json) print(JSON.stringify(result));
      else print(result.stages ? describeStages(result, result.stages) : describeResult(result));
      if (!result.finished) process.exitCode = 130;
    });
}
