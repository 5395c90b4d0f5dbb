import { expect, it } from "vitest";
import { rlvr, scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";

const TRACE = "GIVEN a = 3\nGOAL b\nEQ[e1] b = a * 4 = 12\nANSWER 12";
const prompt = "What is 4 times 3?";

function lintFile(rows: object[], ...flags: string[]) {
  const cwd = scratch();
  dataFile("rows.jsonl", jsonLines(rows), cwd);
  return rlvr(["lint", "rows.jsonl", ...flags], { cwd });
}

it("prints a line of JSON for each row, and exits with 1 on an error", async () => {
  const rows = [
    { prompt, completion: TRACE },
    { prompt, completion: "3 * 4 = 12" },
    { prompt, steps: ["Multiply.", "3 * 4 = 13"] },
  ];
  const { code, stdout } = await lintFile(rows, "--json");
  expect(code).toBe(1);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { ok: true, score: 1, findings: [] },
    { ok: false, score: 0, findings: [{ rule: "syntax", severity: "error", line: 1 }] },
    { ok: false, score: 0, findings: [{ rule: "false-equality", severity: "error", step: 2 }] },
  ]);
});

it("shows findings as a compiler does, and exits with 0 on warnings alone", async () => {
  const { code, stdout } = await lintFile([
    { prompt, completion: TRACE.replace("ANSWER", "CHECK b = b\nANSWER") },
  ]);
  expect(code).toBe(0);
  expect(stdout).toBe(
    "rows.jsonl:1: line 4: warning[vacuous]: both sides are written alike\n    4 | CHECK b = b\n\n1 trace: 1 passed. 0 errors, 1 warning. Mean score 0.500.\n",
  );
});

it("reads a file of prose as steps, and keeps its control characters from the terminal", async () => {
  const { stdout } = await lintFile([{ prompt, completion: "Multiply.\n\u001b[2J So 3 * 4 = 13." }]);
  expect(stdout).toContain("step 2: error[false-equality]");
  expect(stdout).not.toContain("\u001b");
});

it("names a faulty row, after the results of those before it", async () => {
  const { code, stdout, stderr } = await lintFile(
    [
      { prompt, completion: TRACE },
      { prompt, steps: [1] },
    ],
    "--json",
  );
  expect([code, JSON.parse(stdout).ok]).toEqual([2, true]);
  expect(stderr).toContain("rows.jsonl:2: steps.0");
});

it("converts the GSM8K solutions that it can, and refuses a file that has none", async () => {
  const question = "Ana has 4 packs of 6 rolls. How many rolls?";
  const rows = ["4*6=<<4*6=24>>24\n#### 24", "Plainly 24.\n#### 24"].map((answer) => ({ question, answer }));
  const { code, stdout, stderr } = await lintFile(rows, "--from-gsm8k");
  expect([code, stderr]).toEqual([0, "Converted 1 of 2 rows.\n"]);
  expect(JSON.parse(stdout)).toEqual({
    prompt: question,
    answer: "24",
    completion:
      "GIVEN packs = 4\nGIVEN rolls = 6\nGOAL result\nEQ[e1] result = packs * rolls = 24\nANSWER 24",
  });
  expect((await lintFile(rows.slice(1), "--from-gsm8k")).code).toBe(2);
});
