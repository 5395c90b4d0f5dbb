import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readLines } from "../../src/base/json-lines.js";
import { readConfig } from "../../src/config/read.js";
import { resolveConfig } from "../../src/config/train.js";
import { rlvr, scratch } from "../support/cli.js";

test("init writes a config and a reward that agrees with the calendar", async () => {
  const cwd = scratch();
  const { stdout } = await rlvr(["init", "my task"], { cwd });
  expect(stdout).toContain("rlvr train 'my task/train.yaml' --dry-run");
  const { data, rewards } = resolveConfig(readConfig(join(cwd, "my task/train.yaml")));
  const reward = (await import(rewards[0])).default;
  const rows = readLines(data);
  expect(rows.length).toBeGreaterThan(0);
  for (const row of rows) {
    const written = /(?:on|for) (.*)\./.exec(row.prompt)[1].replace(/day | of| in/g, "");
    const response = new Date(`${written} UTC`).toISOString().slice(0, 10);
    expect([reward({ row, response }).score, reward({ row, response: "2019-06-31" }).score]).toEqual([1, 0]);
  }
});

test("init replaces no file, and then writes none", async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, "reward.ts"), "mine");
  const { code, stderr } = await rlvr(["init", "--agent"], { cwd });
  expect([code, readdirSync(cwd), readFileSync(join(cwd, "reward.ts"), "utf8")]).toEqual([
    2,
    ["reward.ts"],
    "mine",
  ]);
  expect(stderr).toContain("already has reward.ts");
});
