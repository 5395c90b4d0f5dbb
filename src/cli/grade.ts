import { once } from "node:events";
import type { Command } from "commander";
import { z } from "zod";
import { InputError, parseInput, RunError } from "../base/errors.js";
import { columnsSchema, placeOf } from "../data/source.js";
import { engineRewards } from "../rollout/rewards.js";
import { count, percent } from "../stats/figures.js";
import { describeFaults, failuresOf, isMostlyFaults, type TermFaults } from "../verify/faults.js";
import { type GradedRow, grade } from "../verify/grade.js";
import { type RewardSpec, rewardSpecSchema } from "../verify/spec.js";
import { applySettings, columnsOption, rewardOption, setOption } from "./options.js";
import { excerpt, print, status, table, warn } from "./terminal.js";

interface Flags {
  reward?: RewardSpec[];
  columns?: Record<string, string>;
  concurrency?: number;
  set?: string[];
  json?: boolean;
}

const settingsSchema = z.strictObject({
  rewards: z.array(rewardSpecSchema),
  columns: columnsSchema.optional(),
  concurrency: z.int().min(1).max(4096).optional(),
});
const shownRows = 20;
/** A quick job shows no progress. */
const quietMs = 3000;

async function printLines(rows: AsyncIterable<GradedRow>): Promise<void> {
  let lines = "";
  let timer: NodeJS.Timeout | undefined;
  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    process.stdout.write(lines);
    lines = "";
  };
  try {
    for await (const { index, row, ...result } of rows) {
      lines += `${JSON.stringify({ index, id: row.id ?? row.task_id ?? row.key, ...result })}\n`;
      // One write for each row would take longer than scoring it.
      if (lines.length > 65_536) flush();
      else timer ??= setTimeout(flush, 100);
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  } finally {
    flush();
  }
}

function rounded(value: number): string {
  return String(Number(value.toFixed(4)));
}

async function printSummary(rows: AsyncIterable<GradedRow>): Promise<void> {
  const lines = [["row", "score", "answer", "reason"]];
  const total = { rows: 0, scored: 0, score: 0, correct: 0, wrong: 0 };
  for await (const { index, score, correct, answer, reason } of rows) {
    if (index <= shownRows) {
      lines.push([
        String(index),
        score === null ? "-" : rounded(score),
        excerpt(answer ?? "", 24),
        excerpt(reason, 100),
      ]);
    }
    total.rows = index;
    total.scored += Number(score !== null);
    total.score += score ?? 0;
    total.correct += Number(correct === true);
    total.wrong += Number(correct === false);
    if (index % 10 === 0 && performance.now() > quietMs) status(`graded ${index} rows`);
  }
  print(table(lines));
  if (total.rows > shownRows) print(`... and ${total.rows - shownRows} more. --json prints every row.`);
  const judged = total.correct + total.wrong;
  const share = judged > 0 ? ` (${percent(total.correct / judged)} of those judged)` : "";
  const mean = total.scored > 0 ? ` Mean score ${rounded(total.score / total.scored)}.` : "";
  const counts = `${total.correct} correct${share}, ${total.wrong} wrong, ${total.rows - judged} not judged`;
  print(`\n${count(total.rows, "row")}: ${counts}.${mean}`);
}

async function run(file: string, flags: Flags): Promise<void> {
  const given = { rewards: flags.reward, columns: flags.columns, concurrency: flags.concurrency };
  const merged = applySettings(given, flags.set);
  if (!merged.rewards) throw new InputError("say how to score the rows, as in --reward math");
  const settings = parseInput(settingsSchema, merged, "grade");
  const warned = new Set<string>();
  let faults: readonly TermFaults[] = [];
  const rows = grade({
    data: file,
    ...settings,
    extra: engineRewards(),
    onWarning: warn,
    onFault({ term, row, message }) {
      if (!warned.has(term)) warn(`${placeOf(row)}: ${term}: ${excerpt(message, 300)}`);
      warned.add(term);
    },
    onEnd(counts) {
      faults = counts;
    },
  });
  await (flags.json ? printLines(rows) : printSummary(rows));
  const broken = faults.find(isMostlyFaults);
  for (const term of faults) if (term !== broken && failuresOf(term) > 1) warn(describeFaults(term));
  if (broken) throw new RunError(`nearly all calls failed for ${excerpt(describeFaults(broken), 600)}`);
}

export function define(command: Command): void {
  command
    .argument("<file>", "rows with a completion: JSONL, JSON, CSV, TSV, Parquet, or - for standard input")
    .addOption(rewardOption())
    .addOption(columnsOption())
    .option("--concurrency <rows>", "how many rows are scored at once (default: 64)", Number)
    .addOption(setOption())
    .option("--json", "print one line for each row, in order")
    .action(run);
}
