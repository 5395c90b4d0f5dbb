import { dirname } from "node:path";
import type { Command } from "commander";
import { sample } from "../api/measure.js";
import { shellPath } from "../base/paths.js";
import type { FormatName } from "../config/sample.js";
import { sampleConfigShape } from "../config/sample.js";
import type { SampleResult } from "../sample/sample.js";
import { percent } from "../stats/figures.js";
import { addConfigFlags } from "./config-flags.js";
import { configOf, noteIfStopped } from "./eval-config.js";
import { commandName } from "./format.js";
import { terminalReporter } from "./reporter.js";
import { print, printable, table } from "./terminal.js";

const uses: Record<FormatName, string> = {
  best: "one answer for each prompt",
  sft: "for --algorithm sft",
  pairs: "for --algorithm dpo, ln-dpo, simpo or reward-model",
  orm: "for --algorithm orm",
  prm: "for --algorithm prm",
  prompts: "for any online algorithm",
};

function describeResult(result: SampleResult): string {
  const { prompts, samples, accuracy, select, bestAccuracy, solved, truncated, generated, files } = result;
  const lines = [
    `Prompts: ${prompts}. Samples of each: ${samples}. Generated now: ${generated.completions}.`,
    accuracy === null
      ? `Nothing could check the answers. They were picked by ${select}.`
      : `${percent(accuracy)} of the samples are right, and ${percent(bestAccuracy ?? 0)} of the answers picked by ${select}.`,
    accuracy !== null &&
      `Prompts solved always: ${solved.always}, sometimes: ${solved.sometimes}, never: ${solved.never}` +
        `${solved.unjudged > 0 ? `, not judged: ${solved.unjudged}` : ""}.`,
    truncated > 0 && `${percent(truncated)} of the samples were cut off at the token cap (--max-tokens).`,
  ];
  const written = files.map(({ format, file, rows }) => [
    shellPath(file),
    String(rows),
    rows > 0 ? uses[format] : "no sample was fit for this",
  ]);
  const folder = shellPath(result.out);
  const beside = files.find(({ file }) => dirname(file) !== result.out);
  const out = beside ? ` --out ${shellPath(beside.file)}` : "";
  return printable(
    [
      lines.filter(Boolean).join("\n"),
      table([["file", "rows", ""], ...written]),
      `The samples are in ${folder}. To add to them:\n  ${commandName} sample ${folder} --samples ${2 * samples}${out}`,
    ].join("\n\n"),
  );
}

export function define(command: Command): void {
  command.argument(
    "[target]",
    "a run, a model, a config, a file of prompts, or an earlier sampling's folder",
  );
  addConfigFlags(command, sampleConfigShape);
  command
    .option("--json", "Print the result as one JSON object.")
    .action(async (target: string | undefined, flags: Record<string, unknown>) => {
      const reporter = terminalReporter();
      const config = configOf(target, flags, "sample", sampleConfigShape);
      const result = await sample({ ...config, ...reporter }).catch((error) =>
        noteIfStopped(error, reporter),
      );
      print(flags.json ? JSON.stringify(result) : describeResult(result));
    });
}
