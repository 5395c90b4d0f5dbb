// Finds the database that a row's queries run on.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../../base/errors.js";
import { ColumnFinder } from "../../data/columns.js";
import type { Row } from "../../data/types.js";

/** A SQLite file, or a script that builds the database. */
export type Database = { file: string } | { script: string };

/** Each query gets a copy in memory. */
const MAX_FILE_MB = 1024;
const NAME_COLUMNS = ["db_id", "database", "db", "db_path"];
const SCRIPT_COLUMNS = ["sql_context", "context", "schema", "database"];

function sizeOf(path: string): number | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.size : undefined;
}

function databaseAt(path: string): Database {
  if ((sizeOf(path) ?? 0) > MAX_FILE_MB * 2 ** 20)
    throw new InputError(`the database ${path} is over ${MAX_FILE_MB} MB. Use a sample of its rows.`);
  if (sizeOf(`${path}-wal`))
    throw new InputError(
      `${path} has changes in its -wal file. Close it, or run PRAGMA wal_checkpoint(TRUNCATE).`,
    );
  return path.endsWith(".sql") ? { script: readFileSync(path, "utf8") } : { file: path };
}

/** As Spider and BIRD lay them out, or side by side. Data doesn't get to name a path outside the folder. */
function inFolder(folder: string, row: Row): Database {
  const name = new ColumnFinder(row).first(NAME_COLUMNS);
  if (name === undefined) throw new InputError("the row names no database: expected a column db_id");
  const stems = [String(name), join(String(name), String(name))];
  const path = stems
    .flatMap((stem) =>
      ["", ".sqlite", ".sqlite3", ".db", ".sql"].map((ending) => join(folder, stem + ending)),
    )
    .find((candidate) => candidate.startsWith(`${folder}/`) && sizeOf(candidate) !== undefined);
  if (!path) throw new InputError(`${folder} has no database ${JSON.stringify(name)}`);
  return databaseAt(path);
}

function inRow(row: Row): Database {
  const columns = new ColumnFinder(row);
  const script = SCRIPT_COLUMNS.map((name) => columns.get(name)).find((cell) =>
    /\bcreate\s+table\b/i.test(String(cell)),
  );
  // With no rows in the tables, most wrong queries return what the gold does.
  if (typeof script === "string" && /\binsert\s+into\b/i.test(script)) return { script };
  throw new InputError(
    'there is no database: set the option "database", or give the row a sql_context that creates and fills its tables',
  );
}

/** `path` is the reward's option. The function that it returns throws an InputError for a faulty row. */
export function databaseFinder(path: string | undefined): (row: Row) => Database {
  if (path === undefined) return inRow;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    throw new InputError(`the sql reward's database ${path} is missing (looked for ${resolve(path)})`);
  if (stats.isDirectory()) return (row) => inFolder(realpathSync(path), row);
  const database = databaseAt(resolve(path));
  return () => database;
}
