import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { sqlReward } from "../../src/verify/sql/index.js";
import { resolveSpecPaths } from "../../src/verify/stored-spec.js";
import { openReward } from "../support/built-in.js";
import { dataFile } from "../support/data-file.js";

const script = `CREATE TABLE pet (name TEXT, kind TEXT, age INTEGER, kg REAL);
INSERT INTO pet VALUES ('Bo', 'dog', 3, 0.1), ('Al', 'dog', 3, 0.2), ('Cy', 'cat', 1, 0.3), ('Di', 'cat', 9, NULL);`;
const folder = dirname(dirname(dataFile("zoo/notes.txt", "")));
const file = join(folder, "zoo/zoo.sqlite");
// Python's own SQLite writes the file, in the write-ahead mode that applications often use.
const write =
  "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript(sys.argv[2]); db.close()";
execFileSync("python3", ["-c", write, file, `PRAGMA journal_mode = WAL; ${script}`]);

const grade = await openReward(sqlReward, { database: folder, timeout: 1, maxRows: 100, concurrency: 1 });
afterAll(grade.close);
const judge = (query: string, response: string) => grade(response, { db_id: "zoo", query });

test.each<[gold: string, right: string[], wrong: string[]]>([
  [
    "SELECT kind FROM pet",
    [
      "select kind AS k from pet order by age;",
      "Try:\n```sql\nSELECT 1\n```\nNo:\n```sql\n-- it's all\nSELECT kind FROM pet;\n```\nGives:\n```\ndog\n```",
      "Use `SELECT kind FROM pet` here.",
      "<sql>SELECT kind FROM pet WHERE name <> ';'</sql>",
      "SELECT kind FROM pet; That's all.",
    ],
    [
      "",
      "SELECT DISTINCT kind FROM pet",
      "SELECT kind, age FROM pet",
      "SELECT kind FROM pet; SELECT 1",
      "SELEC",
    ],
  ],
  [
    "SELECT name FROM pet ORDER BY age LIMIT 4 -- youngest first",
    ["SELECT name FROM pet ORDER BY age, name", "SELECT name FROM pet ORDER BY age, name DESC"],
    ["SELECT name FROM pet ORDER BY age DESC", "SELECT name FROM pet"],
  ],
  [
    "SELECT name FROM (SELECT * FROM pet ORDER BY age) WHERE kind <> 'order by'",
    ["SELECT name FROM pet"],
    [],
  ],
  [
    "SELECT 0.3, 4, NULL",
    ["SELECT 0.1 + 0.2, 4.0, NULL"],
    ["SELECT 0.3, '4', NULL", "SELECT 0.3, 4, 'null'"],
  ],
  ["SELECT 9007199254740993", ["SELECT 9007199254740992 + 1"], ["SELECT 9007199254740992"]],
])("%s", async (gold, right, wrong) => {
  const accepted: string[] = [];
  for (const response of [...right, ...wrong])
    if ((await judge(gold, response)).score) accepted.push(response);
  expect(accepted).toEqual(right);
});

test("a query can't write, run for ever or return too much", async () => {
  const before = readFileSync(file);
  const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
  for (const [response, reason] of [
    ["WITH x AS (SELECT 1) DELETE FROM pet RETURNING 4", /readonly/],
    [`${endless} SELECT i FROM n`, /more than 100 rows/],
    [`${endless} SELECT count(*) FROM n`, /timeout after 1 s/],
    ["SELECT length(randomblob(900000000))", /out of memory/],
  ] as const)
    expect(await judge("SELECT count(*) FROM pet", response)).toMatchObject({
      score: 0,
      reason: expect.stringMatching(reason),
    });
  expect((await judge("SELECT count(*) FROM pet", "SELECT 4")).score).toBe(1);
  expect(readFileSync(file)).toEqual(before);
});

test.each([
  { db_id: "zoo", query: "SELECT x FROM pet" },
  { db_id: "zoo" },
  { db_id: "../zoo", query: "SELECT 1" },
])("a faulty row is not judged: %j", async (row) => expect((await grade("", row)).score).toBeNull());

test("a row may bring its own database, and a missing file is refused", async () => {
  const own = await openReward(sqlReward);
  expect((await own("SELECT 9", { sql_context: script, sql: "SELECT max(age) FROM pet" })).score).toBe(1);
  await own.close();
  await expect(openReward(sqlReward, { database: "none.db" })).rejects.toThrow(/none.db is missing/);
  expect(resolveSpecPaths({ use: "sql", database: "a.db" }, "/data")).toMatchObject({
    database: "/data/a.db",
  });
});
