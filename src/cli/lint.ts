import { once } from "node:events";
import { type Command, Option } from "commander";
import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { columnsSchema, placeOf } from "../data/source.js";
import { count } from "../stats/figures.js";
import { convertRows, type LintedRow, type LintKind, lintRows } from "../verify/lint.js";
import { applySettings, columnsOption, setOption } from "./options.js";
import { excerpt, note, print, printable, warn } from "./terminal.js";

interface Flags {
  as?: LintKind;
  columns?: Record<string, string>;
  set?: string[];
  json?: boolean;
  fromGsm8k?: boolean;
}

const settingsSchema = z.strictObject({
  columns: columnsSchema.optional(),
  as: z.enum(["trace", "steps"]).optional(),
});

function describe({ index, row, findings, parts }: LintedRow): string {
  const place = printable(placeOf(row) ?? `row ${index}`);
  const blocks = findings.map(({ rule, severity, message, line, step }) => {
    const number = line ?? step ?? 1;
    const source = excerpt(parts[number - 1] ?? "", 160);
    const heading = `${place}: ${line ? "line" : "step"} ${number}: ${severity}[${rule}]: ${excerpt(message, 300)}`;
    return `${heading}\n${String(number).padStart(5)} | ${source}`;
  });
  return blocks.join("\n");
}

async function printTraces(file: string, columns: Flags["columns"]): Promise<void> {
  const total = { rows: 0, converted: 0 };
  for await (const row of convertRows({ data: file, columns, onWarning: warn })) {
    total.rows++;
    if (!row) continue;
    total.converted++;
    print(JSON.stringify(row));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  if (total.converted === 0)
    throw new InputError(`${file}: no answer has annotations such as <<48/2=24>> that lead to its #### line`);
  note(`Converted ${total.converted} of ${count(total.rows, "row")}.`);
}

async function run(file: string, flags: Flags): Promise<void> {
  const settings = parseInput(
    settingsSchema,
    applySettings({ as: flags.as, columns: flags.columns }, flags.set),
    "lint",
  );
  if (flags.fromGsm8k) return printTraces(file, settings.columns);
  const total = { trace: 0, steps: 0, passed: 0, score: 0, error: 0, warning: 0 };
  for await (const linted of lintRows({ data: file, ...settings, onWarning: warn })) {
    const { index, row, kind, ok, score, findings } = linted;
    total[kind]++;
    total.passed += Number(ok);
    total.score += score;
    for (const { severity } of findings) total[severity]++;
    if (!ok) process.exitCode = 1;
    if (flags.json) print(JSON.stringify({ index, id: row.id, ok, score, findings }));
    else if (findings.length > 0) print(describe(linted));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  if (flags.json) return;
  const kinds = [
    total.trace > 0 && count(total.trace, "trace"),
    total.steps > 0 && count(total.steps, "free-form solution"),
  ];
  const found = `${count(total.error, "error")}, ${count(total.warning, "warning")}`;
  const mean = (total.score / (total.trace + total.steps)).toFixed(3);
  if (total.error + total.warning > 0) print("");
  print(`${kinds.filter(Boolean).join(" and ")}: ${total.passed} passed. ${found}. Mean score ${mean}.`);
}

export function define(command: Command): void {
  command
    .argument("<file>", "rows with a prompt and a completion or steps, or - for standard input")
    .addOption(
      new Option("--as <kind>", "read every row as a trace, or as free-form steps").choices([
        "trace",
        "steps",
      ]),
    )
    .option("--from-gsm8k", "instead, print GSM8K's annotated solutions as traces to train on")
    .addOption(columnsOption())
    .addOption(setOption())
    .option("--json", "print one line for each row, in order")
    .action(run);
}
