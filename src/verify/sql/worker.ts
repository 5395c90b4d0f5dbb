// Runs queries, one at a time, on a thread that can be ended when one takes too long.
import { readFileSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import initSqlJs from "sql.js";
import { messageOf } from "../../base/errors.js";
import type { Database } from "./databases.js";

export interface Query {
  database: Database;
  sql: string;
  maxRows: number;
}

/** Each row is text that two rows share exactly when their values are the same. */
export type Result = { columns: number; rows: string[] } | { error: string };

const HEAP_MB = 512;
const MAX_RESULT_MB = 64;
const SIGNIFICANT_DIGITS = 12;

const sqlite = await initSqlJs();

/** `2` is `2.0` and not `'2'`. Reals are rounded, since a sum depends on its order in the last digits. */
function spelled(value: unknown): string {
  if (value instanceof Uint8Array) return `x'${Buffer.from(value).toString("hex")}'`;
  if (typeof value === "number" && !Number.isInteger(value))
    return String(Number(value.toPrecision(SIGNIFICANT_DIGITS)));
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

function rowsOf(statement: initSqlJs.Statement, maxRows: number): Result {
  // sql.js's types lack the option that keeps large integers exact.
  const exact = statement as unknown as { get(parameters: null, options: { useBigInt: true }): unknown[] };
  const rows: string[] = [];
  let size = 0;
  while (statement.step()) {
    const row = exact.get(null, { useBigInt: true }).map(spelled).join(", ");
    size += row.length;
    if (rows.push(row) > maxRows) return { error: `it returns more than ${maxRows} rows (maxRows)` };
    if (size > MAX_RESULT_MB * 2 ** 20) return { error: `it returns more than ${MAX_RESULT_MB} MB` };
  }
  return { columns: statement.getColumnNames().length, rows };
}

function run({ database, sql, maxRows }: Query): Result {
  let copy: initSqlJs.Database | undefined;
  try {
    copy = new sqlite.Database("file" in database ? readFileSync(database.file) : undefined);
    copy.run(`PRAGMA hard_heap_limit = ${HEAP_MB * 2 ** 20}; PRAGMA temp_store = MEMORY`);
    if ("script" in database) copy.run(database.script);
    copy.run("PRAGMA query_only = ON");
    parentPort?.postMessage("started");
    return rowsOf(copy.prepare(sql), maxRows);
  } catch (error) {
    return { error: messageOf(error) };
  } finally {
    copy?.close();
  }
}

parentPort?.on("message", (query: Query) => parentPort?.postMessage(run(query)));
