import pLimit from "p-limit";
import { range } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { ColumnFinder } from "../../data/columns.js";
import type { Row } from "../../data/types.js";
import type { Check } from "../built-in.js";
import { excerpt } from "../sandbox/sandbox.js";
import type { RewardInput, Verdict } from "../types.js";
import { databaseFinder } from "./databases.js";
import type { SqlOptions } from "./options.js";
import { firstStatement, isOrdered, isQuery, sqlIn, withTieBreak } from "./statement.js";
import { QueryThreads } from "./threads.js";
import type { Result } from "./worker.js";

const MAX_RESPONSE = 100_000;
const GOLD_COLUMNS = ["answer", "gold_sql", "sql", "query"];

type Table = Extract<Result, { rows: string[] }>;
type Run = (sql: string) => Promise<Result>;

function goldOf(row: Row): string {
  const columns = new ColumnFinder(row);
  const texts = GOLD_COLUMNS.map((name) => columns.get(name)).filter((cell) => typeof cell === "string");
  const gold = texts.map((text) => (text.includes("```") ? sqlIn(text) : text)).find(isQuery);
  if (!gold)
    throw new InputError(`the row has no gold query: expected a SELECT in ${GOLD_COLUMNS.join(", ")}`);
  return firstStatement(gold).sql;
}

/** Each n for which the first n rows of the two lists are the same rows, in whatever order. */
function agreeingPrefixes(first: string[], second: string[]): Set<number> {
  const surplus = new Map<string | undefined, number>();
  const add = (row: string | undefined, change: number): void => {
    const count = (surplus.get(row) ?? 0) + change;
    if (count === 0) surplus.delete(row);
    else surplus.set(row, count);
  };
  const lengths = new Set([0]);
  for (const [index, row] of first.entries()) {
    add(row, 1);
    add(second[index], -1);
    if (surplus.size === 0) lengths.add(index + 1);
  }
  return lengths;
}

/**
 * Rows that the gold's `ORDER BY` ties may come in any order. Running the gold with ties broken upwards and then
 * downwards shows where each tie ends. At each such end, the answer must have given the same rows as the gold.
 */
async function isInOrder(agreeing: Set<number>, gold: string, columns: number, run: Run): Promise<boolean> {
  const broken = (direction: string): Promise<Result> =>
    run(
      withTieBreak(
        gold,
        range(columns).map((column) => `${column + 1} ${direction}`),
      ),
    );
  const [up, down] = [await broken("ASC"), await broken("DESC")];
  if ("error" in up || "error" in down) return false;
  return [...agreeingPrefixes(up.rows, down.rows)].every((end) => agreeing.has(end));
}

/** Undefined if the tables are the same. */
async function differenceOf(got: Table, wanted: Table, gold: string, run: Run): Promise<string | undefined> {
  const total = wanted.rows.length;
  if (got.columns !== wanted.columns) return `${got.columns} columns, expected ${wanted.columns}`;
  if (got.rows.length !== total) return `${got.rows.length} rows, expected ${total}`;
  const agreeing = agreeingPrefixes(got.rows, wanted.rows);
  if (!agreeing.has(total)) {
    const returned = new Set(got.rows);
    const missing = wanted.rows.find((row) => !returned.has(row));
    return missing ? `the row (${excerpt(missing, 80)}) is missing` : "rows are repeated differently";
  }
  if (agreeing.size > total || !isOrdered(gold)) return undefined;
  return (await isInOrder(agreeing, gold, wanted.columns, run)) ? undefined : "the rows are in another order";
}

export function createSqlCheck(options: SqlOptions): Check {
  const databaseOf = databaseFinder(options.database);
  const threads = new QueryThreads();

  async function judge({ response, row, signal }: RewardInput): Promise<Verdict> {
    const database = databaseOf(row);
    const run: Run = (sql) =>
      threads.run({ database, sql, maxRows: options.maxRows }, options.timeout, signal);
    // The gold runs first, so that a null never depends on the completion.
    const gold = goldOf(row);
    const wanted = await run(gold);
    if ("error" in wanted) throw new InputError(`the gold query fails: ${excerpt(wanted.error)}`);

    const { sql, isAlone } = firstStatement(sqlIn(response.slice(-MAX_RESPONSE)));
    if (!isQuery(sql)) return { score: 0, reason: "the response holds no SELECT" };
    if (!isAlone) return { score: 0, answer: sql, reason: "the response holds several statements" };
    const got = await run(sql);
    const fault = "error" in got ? excerpt(got.error) : await differenceOf(got, wanted, gold, run);
    const same =
      wanted.rows.length === 0 ? "neither it nor the gold returns a row" : "the same rows as the gold";
    return { score: Number(fault === undefined), answer: sql, reason: fault ?? same };
  }

  const inSlot = pLimit(options.concurrency);
  return {
    score: (input) =>
      inSlot(judge, input).catch((error) => {
        if (error instanceof InputError) return { score: null, reason: error.message };
        throw error;
      }),
    close: () => threads.close(),
  };
}
