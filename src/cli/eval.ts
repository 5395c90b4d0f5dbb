import type { Command } from "commander";
import { evaluate } from "../api/measure.js";
import { evalConfigShape } from "../config/evaluate.js";
import { addConfigFlags } from "./config-flags.js";
import { configOf, noteIfStopped } from "./eval-config.js";
import { describeReport } from "./eval-report.js";
import { terminalReporter } from "./reporter.js";
import { print } from "./terminal.js";

export function define(command: Command): void {
  command.argument(
    "[target]",
    "a run, a model, a config, a file of completions, or an earlier evaluation's folder",
  );
  addConfigFlags(command, evalConfigShape);
  command
    .option("--no-baseline", "Measure a run without comparing it with its starting model.")
    .option("--json", "Print the report as one JSON object.")
    .action(async (target: string | undefined, flags: Record<string, unknown>) => {
      const reporter = terminalReporter();
      const config = configOf(target, flags, "eval", evalConfigShape);
      const report = await evaluate({ ...config, ...reporter }).catch((error) =>
        noteIfStopped(error, reporter),
      );
      print(flags.json ? JSON.stringify(report) : describeReport(report));
    });
}
