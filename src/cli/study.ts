import type { Command } from "commander";
import { study } from "../api/study.js";
import { InputError } from "../base/errors.js";
import { shellPath } from "../base/paths.js";
import { readStudyFile, type StudyConfig } from "../study/config.js";
import { isStudy, readStudyReport } from "../study/reader.js";
import type { StudyResult } from "../study/study.js";
import { commandName } from "./format.js";
import { applySettings, setOption } from "./options.js";
import { terminalReporter } from "./reporter.js";
import { describeCells, describeStudy } from "./study-report.js";
import { note, print } from "./terminal.js";

interface Flags {
  out?: string;
  jobs?: string;
  cell?: string;
  list?: boolean;
  set?: string[];
  json?: boolean;
}

function storedResult(out: string, { list, json, ...others }: Flags): StudyResult {
  const report = readStudyReport(out);
  if (report && Object.keys(others).length === 0) return { out, ...report };
  throw new InputError(
    `to run the study in ${out}, give its file: ${commandName} study FILE --out ${shellPath(out)}`,
  );
}

async function runFile(file: string, { out, jobs, cell, list, set }: Flags): Promise<StudyResult> {
  const reporter = terminalReporter();
  const result = await study({
    ...(applySettings(readStudyFile(file), set) as StudyConfig),
    ...(out !== undefined && { out }),
    ...reporter,
    jobs: jobs === undefined ? undefined : Number(jobs),
    cell,
    run: !list,
  });
  if (reporter.signal.aborted) {
    note("Stopped, and saved. The same command goes on from here.");
    process.exitCode = 130;
  }
  return result;
}

export function define(command: Command): void {
  command
    .argument("<file>", "a YAML or JSON study to run or go on with, or a study's folder to print its report")
    .option("--out <folder>", "The study's folder. Default: runs/ and the file's name.")
    .option("--jobs <count>", "Cells to train at once, dividing the cores between them. Default: 1.")
    .option("--cell <index|name>", "Train one cell, such as 4 or control@0, as a task of a job array would.")
    .option("--list", "Freeze the design and list the cells that are called for. Train nothing.")
    .addOption(setOption())
    .option("--json", "Print the report as one JSON object.")
    .action(async (file: string, flags: Flags) => {
      const result = isStudy(file) ? storedResult(file, flags) : await runFile(file, flags);
      print(flags.json ? JSON.stringify(result) : flags.list ? describeCells(result) : describeStudy(result));
    });
}
