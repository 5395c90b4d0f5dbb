// Completions that were made elsewhere. Rows that ask the same thing are one problem's samples.

import { at, groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { toJson } from "../base/json.js";
import { type Reporter, readingEvents } from "../base/progress.js";
import { ColumnFinder } from "../data/columns.js";
import { isTrue, isTruncated, replyText } from "../data/completions.js";
import { toReply } from "../data/messages.js";
import { type Columns, type DataSource, placeOf, readRows } from "../data/source.js";
import type { Row } from "../data/types.js";
import type { Completion } from "../rollout/types.js";

/** With its own columns, which rewards may read. */
type Written = Completion & { row: Row };

export interface WrittenProblem {
  row: Row;
  greedy: Written;
  /** The file does not say which of several completions is greedy, so the first stands in. */
  guessed: boolean;
  samples: Written[];
}

/** Equal for rows of one problem. A row with nothing to tell it by is known by its place. */
export function problemKey(row: Row, place: number): string {
  const question = row.prompt ?? row.id ?? row.task_id;

  const gold = typeof row.answer === "object" ? row.answer : String(row.answer);
  return question == null ? String(place) : toJson([question, gold]);
}

function isGreedy(row: Row): boolean {
  const columns = new ColumnFinder(row);
  return isTrue(columns.get("greedy")) || Number.parseFloat(String(columns.get("temperature"))) === 0;
}

function completionsOf(row: Row): Written[] {
  const listed = row.completion == null ? row.completions : [row.completion];
  const replies = Array.isArray(listed) ? listed.map(toReply) : [];
  if (replies.length === 0 || replies.includes(undefined))
    throw new InputError(`${placeOf(row)}: completions must be a list of texts`);
  const columns = new ColumnFinder(row);
  const counted = replies.length === 1 ? Number(columns.first(["tokens", "completion_tokens"])) : Number.NaN;
  return replies.map((reply = "") => ({
    text: replyText(reply),
    tokens: counted > 0 ? counted : undefined,
    truncated: isTruncated(row),
    row,
  }));
}

export async function readCompletions(
  source: DataSource,
  columns: Columns | undefined,
  reporter: Reporter,
): Promise<Map<string, WrittenProblem>> {
  const rows = await readRows(source, {
    columns,
    require: ["completion|completions"],
    ...readingEvents(reporter),
  }).catch((error: unknown) => {
    if (!(error instanceof InputError && error.message.includes("has no completion"))) throw error;
    throw new InputError(`${error.message}\nTo have a model answer these rows, add --model or --endpoint.`);
  });
  const groups = groupBy(rows.entries(), ([place, row]) => problemKey(row, place));
  const problems = [...groups].map(([key, group]): [string, WrittenProblem] => {
    const all = group.flatMap(([, row]) => completionsOf(row));
    const marked = all.find(({ row }) => isGreedy(row));
    const samples = all.length > 1 ? all.filter((one) => one !== marked) : [];
    const greedy = marked ?? at(all, 0);
    return [key, { row: greedy.row, greedy, guessed: !marked && all.length > 1, samples }];
  });
  return new Map(problems);
}
