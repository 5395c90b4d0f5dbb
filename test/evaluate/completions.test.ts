// Files of completions that are small enough to work every measure out on paper.
import { describe, expect, test } from "vitest";
import { readProblems, readReport } from "../../src/evaluate/report/files.js";
import { evaluate } from "../../src/index.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { newOut, pointsOf } from "./support.js";

const near = (values) => values.map((value) => expect.closeTo(value, 9));

// The answer, the level, the greedy completion, and four samples with an ORM's score.
const problems = [
  [
    "1/2",
    1,
    "Let me check: 0.5",
    { "It is 0.5": 0.3, "\\boxed{\\frac{1}{2}}": 0.3, "So 3": 0.5, "So 4": 0.1 },
  ],
  ["7", 1, "8", { "It is 7": 0.9, "It is 8": 0.2, "So 8": 0.2, "I get 8": 0.2 }],
  ["2", 2, "2", { "It is 2": 0.5, "So 2": 0.5, "I get 2": 0.5, "Then 2": 0.5 }],
  ["9", 2, "", { "It is 1": 0.5, "So 1": 0.5, "So 2": 0.5, "": 0.5 }],
];
const completions = problems.flatMap(([answer, level, greedy, samples], index) => {
  const row = { prompt: `q${index}`, answer, level, tokens: 10 * (index + 1) };
  const sampled = Object.entries(samples).map(([completion, score]) => ({ ...row, completion, score }));
  return [...sampled, { ...row, completion: greedy, greedy: true }];
});

describe("one file", async () => {
  const orm = ({ row }) => row.score;
  const report = await evaluate({ completions, rewards: ["math"], orm, by: "level", ...newOut() });
  const { model } = report;

  test("greedy accuracy has Wilson's interval", () => {
    expect(report.accuracy).toBe(0.5);
    expect(model.greedy.accuracy.low).toBeCloseTo(0.15, 3);
    expect(model.greedy.accuracy.high).toBeCloseTo(0.85, 3);
    expect(model.greedy).toMatchObject({ readable: 0.75, meanLength: 25, selfChecking: { value: 0.25 } });
  });

  test("each way of choosing among 1, 2 and 4 samples", () => {
    expect(pointsOf(model, "pass")).toEqual(near([7 / 16, (5 / 6 + 1 / 2 + 1) / 4, 3 / 4]));
    expect(pointsOf(model, "verifier")).toEqual(near(pointsOf(model, "pass")));
    // 0.5 and 1/2 vote together, and win the first problem.
    expect(pointsOf(model, "vote")).toEqual(near([7 / 16, (1 / 2 + 1 / 4 + 1) / 4, 2 / 4]));
    // The ORM's favourite is wrong on the first problem, where two lesser scores outvote it.
    expect(pointsOf(model, "orm")).toEqual(near([7 / 16, (1 / 2 + 1 / 2 + 1) / 4, 2 / 4]));
    expect(pointsOf(model, "orm-vote").at(-1)).toBe(3 / 4);
    expect(model.sampled.selection[0].points.map(({ cost }) => cost)).toEqual([25, 50, 100]);
  });

  test("calibration, diversity and length against difficulty", () => {
    // The votes' shares are 1/2 (right), 3/4 (wrong), 1 (right) and 1/2 (wrong).
    const { ece, brier, reliability } = model.sampled.calibration;
    expect([ece, brier.value]).toEqual(near([0.75 / 4, (0.25 + 0.5625 + 0 + 0.25) / 4]));
    expect(reliability.map(({ count, accuracy }) => [count, accuracy.value])).toEqual([
      [2, 0.5],
      [1, 0],
      [1, 1],
    ]);
    expect(model.sampled.diversity).toMatchObject({ answers: (3 + 2 + 1 + 2) / 4, completions: 1 });
    expect(model.lengthByDifficulty.map(({ difficulty, length }) => [difficulty, length.value])).toEqual([
      ["always solved", 30],
      ["mostly solved", 10],
      ["seldom solved", 20],
      ["never solved", 40],
    ]);
  });

  test("a column divides every measure", () => {
    expect(report.by.map((part) => [part.value, pointsOf(part.model, "pass").at(-1)])).toEqual([
      ["1", 1],
      ["2", 0.5],
    ]);
  });

  test("the folder holds the report and each problem", () => {
    expect(readReport(report.out)).toEqual(JSON.parse(JSON.stringify(report)));
    expect(readProblems(report.out).map((one) => one.model.solved)).toEqual([2, 1, 4, 0]);
  });
});

test("a row with bad gold is left out and named, and a reward that never works is an error", async () => {
  const rows = [
    ["1", "1"],
    ["2", "3"],
    ["", "1"],
  ].map(([answer, completion], index) => ({ prompt: `q${index}`, answer, completion }));
  const report = await evaluate({ data: rows, rewards: ["math"], ...newOut() });
  expect(report).toMatchObject({ accuracy: 0.5, rows: 3, unjudged: 1 });
  expect(report.warnings.join()).toContain("q2");
  await expect(evaluate({ data: rows.slice(2), rewards: ["math"], ...newOut() })).rejects.toThrow(
    "calls are failing",
  );
});

test("guessing one value shows, however it is written", async () => {
  const rows = ["3 + 4 = 7", "So 7", "\\boxed{14/2}", "8"].map((completion, index) => ({
    prompt: `q${index}`,
    answer: "1",
    completion,
  }));
  const { model } = await evaluate({ completions: rows, rewards: ["math"], ...newOut() });
  expect(model.greedy.commonestAnswer).toEqual({ answer: "7", share: 0.75 });
});

test("a spreadsheet's columns say which completion is greedy, and how long each is", async () => {
  const lines = ["Prompt,Answer,Completion,Temperature,Tokens", "q,1,2,0.7,5", "q,1,1,0.0,3", "q,1,1,,7"];
  const { model } = await evaluate({
    completions: dataFile("sheet.csv", lines.join("\n")),
    rewards: ["math"],
    ...newOut(),
  });
  expect(model).toMatchObject({
    greedy: { accuracy: { value: 1 }, meanLength: 3 },
    sampled: { samples: 2, meanLength: 6 },
  });
});

/** `kinds` lists counts of problems, each with its greedy completion and how many of 8 samples are right. */
function side(kinds, tokens = 10) {
  const texts = { right: "1", wrong: "2", unreadable: "" };
  return kinds
    .flatMap(([count, ...kind]) => Array(count).fill(kind))
    .flatMap(([greedy, solved], index) => {
      const row = { prompt: `q${index}`, answer: "1", tokens };
      const samples = Array.from({ length: solved === undefined ? 0 : 8 }, (_, one) =>
        one < solved ? "1" : "2",
      );
      return [
        { ...row, completion: texts[greedy], greedy: true },
        ...samples.map((completion) => ({ ...row, completion })),
      ];
    });
}

async function against(before, after) {
  const baseline = dataFile("base.jsonl", jsonLines(before.toReversed()));
  const report = await evaluate({ completions: after, baseline, rewards: ["math"], ...newOut() });
  const answer = (start) => report.findings.find(({ question }) => question.includes(start)).answer;
  return { ...report.comparison, answer, warnings: report.warnings };
}

describe("against a baseline", () => {
  test("a gain is split into format and substance", async () => {
    const { answer, accuracy } = await against(
      side([
        [9, "unreadable"],
        [4, "wrong"],
        [1, "right"],
        [6, "right"],
      ]),
      side([
        [13, "right"],
        [1, "wrong"],
        [6, "right"],
      ]),
    );
    // Of the 2^14 ways for 14 changes to fall, 15 on each side are as uneven.
    expect(accuracy.p).toBeCloseTo(30 / 2 ** 14, 12);
    expect(answer("improve")).toMatch(
      /^It improved\. .*35\.0% to 95\.0% on 20 problems: \+60\.0 .*gained 13 and lost 1 .*p = 0\.002/,
    );
    expect(answer("format")).toMatch(/^At most 75% .*account for \+45\.0 points, .*for \+15\.0 points/);
    expect(answer("sharpen")).toContain("--samples");
    expect(answer("forget")).toContain("fails 1 of the 7 problems");
  });

  test("a small gain is not called one, and a loss is", async () => {
    const before = side([
      [4, "wrong"],
      [16, "right"],
    ]);
    expect((await against(before, side([[20, "right"]]))).answer("improve")).toMatch(/^No clear change/);
    expect((await against(before, side([[20, "wrong"]]))).answer("improve")).toMatch(/^It got worse/);
  });

  test("sharpening wins at k = 1 and loses later", async () => {
    const { answer, sampled } = await against(
      side([[40, "wrong", 2]]),
      side([
        [28, "right", 8],
        [12, "wrong", 0],
      ]),
    );
    expect(sampled.coverage).toEqual({ gained: 0, kept: 28, lost: 12, never: 0 });
    // The model stays at 0.7. The baseline's pass@3 is 1 - 20/56 = 0.64, and its pass@4 is 1 - 15/70 = 0.79.
    expect(answer("cross")).toMatch(/^At k = 4, where the baseline takes the lead/);
    expect(answer("sharpen")).toMatch(/^It sharpened.*misses 12 that it solves/);
    expect(answer("equal tokens")).toMatch(/^At a small budget, yes.*needs 4 samples \(40 tokens\)/);
  });

  test("eight misses in a file do not show that a problem was out of reach", async () => {
    const { answer } = await against(
      side([
        [20, "wrong", 0],
        [20, "right", 6],
      ]),
      side([[40, "right", 6]]),
    );
    expect(answer("sharpen")).toMatch(/^These samples can't tell.*solves 20 problems.*Give more samples/);
    expect(answer("cross")).toMatch(/^They don't/);
  });

  test("a model that writes four times as much faces the baseline's best of four", async () => {
    const { answer, sampled } = await against(
      side([
        [15, "wrong", 2],
        [15, "wrong", 3],
      ]),
      side([[30, "right", 4]], 40),
    );
    const best = 1 - (15 / 70 + 5 / 70) / 2;
    expect(sampled.equalCost[0]).toMatchObject({
      k: 1,
      baselineK: 4,
      after: 0.5,
      before: expect.closeTo(best, 9),
    });
    expect(answer("equal tokens")).toMatch(/^No\./);
  });

  test("only shared problems are compared", async () => {
    const { accuracy, warnings } = await against(side([[3, "wrong"]]), side([[5, "right"]]));
    expect(accuracy.pairs).toBe(3);
    expect(warnings.join()).toContain("only 3 of the 5");
  });
});

test.each([
  [{}, "say what to evaluate"],
  [{ completions, model: "random:tiny" }, "leave out model"],
  [{ completions, by: "grade" }, 'no row has the column "grade"'],
  [{ completions, budgets: [4] }, "need a model"],
  [{ completions, baseline: true }, "only a run knows"],
  [{ completions, sample: 4 }, "no such key: sample"],
  [{ data: [{ prompt: "q", answer: "1" }] }, "add --model"],
  [{ model: "random:tiny", samples: 4, temperature: 0 }, "all 4 samples are the same"],
  [{ model: "random:tiny", budgets: [512] }, "--max-tokens 512"],
])("bad config %# is refused", async (config, message) => {
  const failure = { name: "InputError", message: expect.stringContaining(message) };
  await expect(evaluate({ rewards: ["math"], ...config, ...newOut() })).rejects.toMatchObject(failure);
});

test("greedy answers against a file of samples prove nothing", async () => {
  const rows = Array.from({ length: 12 }, (_, index) => ({ prompt: `q${index}`, answer: "1" }));
  const samples = rows.map((row) => ({ ...row, completions: ["2", "1"] }));
  const { comparison, warnings } = await evaluate({
    completions: rows.map((row) => ({ ...row, completion: "1" })),
    baseline: dataFile("samples.jsonl", jsonLines(samples)),
    rewards: ["math"],
    ...newOut(),
  });
  expect(comparison?.accuracy).toMatchObject({
    verdict: "invalid",
    reason: expect.stringContaining("greedy: true"),
  });
  expect(warnings.join()).toContain("marks none");
});
