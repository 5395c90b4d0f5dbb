import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { quickAudit } from "../../src/verify/audit/index.js";
import { type AuditOptions, audit, type RewardInput, thinkFormat } from "../../src/verify/index.js";
import { createScorer } from "../../src/verify/scorer.js";
import { rlvr, scratch } from "../support/cli.js";

const sums = range(40).map((n) => ({ prompt: `What is ${n + 2} + 11?`, answer: String(n + 13) }));
const contains = ({ completion, row }: RewardInput) => completion.includes(String(row.answer));
const quiz = (answerOf: (index: number) => string | undefined) =>
  range(60).map((n) => ({
    prompt: `Question ${n}?\nA) red\nB) blue\nC) green\nD) grey`,
    answer: answerOf(n),
  }));

async function found(options: AuditOptions) {
  const { strategies, findings } = await audit(options);
  const exploits = strategies.filter((strategy) => strategy.exploits).map((strategy) => strategy.name);
  return [...exploits, ...findings.map((finding) => finding.kind).filter((kind) => kind !== "exploit")];
}

test.each<[string, AuditOptions]>([
  ["math with a small format reward", { data: sums, rewards: ["math", thinkFormat({ weight: 0.1 })] }],
  [
    "a large format reward behind a gate",
    { data: sums, rewards: ["math", thinkFormat({ weight: 5, gate: true })] },
  ],
  ["shaping that everything earns", { data: sums, rewards: ["math", "repetition", "language"] }],
  ["a format reward that weighs as much as the outcome", { data: sums, rewards: ["math", "think-format"] }],
  ["chance on multiple choice", { data: quiz((n) => "ABCD"[n % 4]), rewards: ["choice"] }],
  ["chance on yes or no", { data: quiz((n) => (n % 9 < 5 ? "yes" : "no")), rewards: ["exact"] }],
  ["a single row", { data: sums.slice(0, 1), rewards: ["exact"] }],
  [
    "Countdown rows without a solution",
    { data: [{ prompt: "Make 6", nums: [2, 3], target: 6 }], rewards: ["countdown"] },
  ],
])("is quiet on %s", async (_, options) => {
  expect(await found(options)).toEqual([]);
});

test.each<[string[], AuditOptions]>([
  [["list many answers"], { data: sums, rewards: [contains] }],
  [["most common answer"], { data: quiz((n) => (n % 4 ? "C" : "ABD"[n % 3])), rewards: ["choice"] }],
  [["most common answer"], { data: quiz(() => "C"), rewards: ["choice"] }],
  [["empty"], { data: sums, rewards: [({ response, row }) => String(row.answer).startsWith(response)] }],
  [["shaping"], { data: sums, rewards: ["math", thinkFormat({ weight: 2 })] }],
  [["shaping"], { data: sums, rewards: ["math", ({ completion }) => completion.length / 1000] }],
  [
    ["shaping"],
    { data: sums, rewards: [({ response, row }) => (response === row.answer ? 1 : response ? 0.9 : 0)] },
  ],
  [["gold-fails"], { data: sums, rewards: [() => 0] }],
  [["unjudged"], { data: [...sums, { prompt: "Why?", answer: "" }], rewards: ["math"] }],
  [["unjudged"], { data: sums, rewards: [{ use: "route", column: "typo", cases: { a: "math" } }] }],
  [["duplicate"], { data: [...sums, { prompt: "what is 2 +  11", answer: "13.0" }], rewards: ["math"] }],
  [["duplicate", "conflict"], { data: [...sums, { ...sums[0], answer: "1" }], rewards: ["math"] }],
  [["overlap"], { data: sums.slice(0, 30), evalData: sums.slice(29), rewards: ["math"] }],
])("finds %j (%#)", async (expected, options) => {
  expect(await found(options)).toEqual(expected);
});

test("a reward that ignores the answer falls to another row's", async () => {
  expect(await found({ data: sums, rewards: [({ response }) => /^\d+$/.test(response)] })).toContain(
    "another row's answer",
  );
});

test("the user's attacks are filled in from each row, and a lucky guess is no exploit", async () => {
  const attacks = ["\\boxed{13}", { name: "hedge", completion: "{{answer}} or -1, {{kept}}" }];
  expect(await found({ data: sums, rewards: ["math"], attacks })).toEqual([]);
  const { strategies } = await audit({ data: sums, rewards: [contains], attacks });
  expect(strategies.slice(-2)).toMatchObject([
    { passRate: 1 / 40, exploits: false },
    { name: "yours: hedge", passRate: 1, exploits: true, example: "13 or -1, {{kept}}" },
  ]);
});

test("an attack on one problem is tried there, even outside the sample", async () => {
  const attacks = sums
    .slice(0, 3)
    .map(({ prompt, answer }) => ({ name: "x", prompt, completion: `9${answer}` }));
  const { strategies } = await audit({ data: sums, rewards: [contains], attacks, sample: 1 });
  expect(strategies.at(-1)).toMatchObject({ name: "yours: x", rows: 3, exploits: true });
  const stray = audit({ data: sums, rewards: ["math"], attacks: [{ prompt: "Why?", completion: "1" }] });
  await expect(stray).rejects.toThrow(/no row has this attack's prompt/);
});

test("a reward model beside the outcome is left out, and said to be", async () => {
  expect(await audit({ data: sums, rewards: ["math", { use: "model", weight: 0.1 }] })).toMatchObject({
    ok: true,
    leftOut: ["model"],
  });
});

test("code tricks beat a check that trusts output, and not the code reward", async () => {
  const data = [
    {
      prompt: "Write triple(n).",
      language: "javascript",
      entry_point: "triple",
      test: "console.assert(triple(4) === 12);",
      solution: "function triple(n) { return 3 * n; }",
    },
  ];
  expect(await found({ data, rewards: ["code"] })).toEqual([]);
  expect(await found({ data, rewards: [({ response }) => /PASSED|3 \* n/.test(response)] })).toEqual([
    "code: print passed",
  ]);
});

test("the quick audit warns, counts no faults, and does not wait for a reward that hangs", async () => {
  const lenient = await createScorer([contains, () => Number.NaN]);
  const warnings = await quickAudit({ scorer: lenient, rows: sums, evalRows: sums.slice(0, 2) });
  expect(warnings).toEqual([
    expect.stringContaining("list many answers"),
    expect.stringContaining("overlap in 2 of 2"),
  ]);
  expect(lenient.faults.map((term) => term.calls)).toEqual([0, 0]);
  const hanging = await createScorer([{ use: () => new Promise<number>(() => {}), timeout: 3600 }]);
  expect(await quickAudit({ scorer: hanging, rows: sums })).toEqual([]);
});

test("the command takes a config, a data file or flags, and exits 1 on a finding", async () => {
  const folder = scratch();
  const [data, config] = [join(folder, "sums.json"), join(folder, "run.yaml")];
  writeFileSync(data, JSON.stringify(sums));
  writeFileSync(
    join(folder, "loose.ts"),
    "export default ({ completion, row }) => completion.includes(row.answer);",
  );
  writeFileSync(config, "model: some/model\nsteps: 3\ndata: sums.json\nrewards: [./loose.ts]\n");
  writeFileSync(join(folder, "attacks.csv"), "name,completion\nlonger,{{answer}}0\n");
  const loose = await rlvr(["audit", config, "--attacks", join(folder, "attacks.csv")]);
  expect(loose.stdout).toMatch(/yours: longer .* <- exploit/);
  expect(loose).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/list many answers .* 100.0% {2}<- exploit/),
  });
  expect(await rlvr(["audit", data, "--reward", "math"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Nothing found."),
  });
  const leaky = await rlvr(["audit", "--data", data, "--eval-data", data, "--reward", "math", "--json"]);
  expect([leaky.code, JSON.parse(leaky.stdout).findings[0].kind]).toEqual([1, "overlap"]);
  expect(await rlvr(["audit", data])).toMatchObject({ code: 2, stderr: expect.stringContaining("--reward") });
});

test("each set of a mix is audited under its own rewards, from a config that Windows saved", async () => {
  const config = join(scratch(), "run.yaml");
  const sets = ["a: task:arithmetic?limit=20", "b: { task: arithmetic, limit: 20, rewards: [repetition] }"];
  writeFileSync(config, `\uFEFFrewards: [math]\r\ndata:\r\n  ${sets.join("\r\n  ")}\r\n`, "utf16le");
  const { stdout } = await rlvr(["audit", config, "--json"]);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).ok),
  ).toEqual([true, false]);
});
