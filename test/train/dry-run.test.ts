import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { dryRun } from "../../src/api/dry-run.js";
import { evaluate } from "../../src/api/measure.js";
import { range } from "../../src/base/arrays.js";
import { describeDryRun } from "../../src/cli/dry-run-report.js";
import { adviceSections } from "../../src/cli/eval-advice.js";
import { readinessOf } from "../../src/train/dry-run/readiness.js";
import { scratch } from "../support/cli.js";
import { assistant, user } from "../support/tool-conversations.js";

const tiny = { model: "random:tiny", evalEvery: 0, threads: 1 };
const offline = (algorithm, data) => dryRun({ ...tiny, algorithm, data, promptsPerStep: 1 });
const marked = ({ spans }) => spans.map(({ text, trained }) => (trained ? `[${text}]` : text)).join("");

describe("offline methods train", () => {
  const calling = assistant(null, { tool_calls: [{ id: "c", function: { name: "tide", arguments: "{}" } }] });
  const call = '<tool_call>\n{"name": "tide", "arguments": {}}\n</tool_call><|end|>';
  const tools = [{ name: "tide", description: "Tide times" }];

  test("on every reply and call, and on no result, history or turn of weight 0", async () => {
    const { shown, verdict } = await offline("sft", [
      { messages: [user("Q"), calling, { role: "tool", content: "06:10" }, assistant("A")], tools },
      { messages: [user("Q"), assistant("no", { weight: 0 }), user("R"), assistant("yes")], system: "S" },
      { messages: [user("Q"), assistant("A", { reasoning_content: "R" })], history: [["P", "B"]] },
    ]);
    const [logged, masked, reasoned] = shown
      .toSorted((a, b) => a.place.localeCompare(b.place))
      .map(({ sequences }) => marked(sequences[0]));
    expect(logged).toContain("Tide times");
    expect(logged.slice(logged.indexOf("<|user|>"))).toBe(
      `<|user|>Q<|assistant|>[${call}]<|user|><tool_response>\n06:10\n</tool_response><|assistant|>[A<|end|>]`,
    );
    expect(masked).toBe("<|system|>S<|user|>Q<|assistant|>no<|end|><|user|>R<|assistant|>[yes<|end|>]");
    expect(reasoned).toBe(
      "<|user|>P<|assistant|>B<|end|><|user|>Q<|assistant|>[<think>\nR\n</think>\n\nA<|end|>]",
    );
    expect(verdict.summary).toBe("ready for sft");
  });

  test("on a call that is preferred to a guess, after the same prompt", async () => {
    const input = { messages: [user("P"), assistant("B"), user("Q")], tools };
    const { shown } = await offline("dpo", [
      { input, preferred_output: [calling], non_preferred_output: [assistant("A")] },
    ]);
    const [chosen, rejected] = shown[0].sequences;
    expect(chosen.spans[0]).toEqual(rejected.spans[0]);
    expect(chosen.spans[0].text).toMatch(/Tide times.*B<\|end\|><\|user\|>Q<\|assistant\|>$/s);
    expect([chosen, rejected].map(({ spans }) => spans[1].text)).toEqual([call, "A<|end|>"]);
  });

  test.each([
    [[user("Q"), assistant("A", { weight: 0 })], /data:1: no reply .* is left to train on/],
    [[user("Q"), assistant("A", { weight: 0.5 })], /data:1: a turn has the weight 0.5/],
  ])("on nothing that they would misread", async (messages, message) => {
    await expect(offline("sft", [{ messages }])).rejects.toThrow(message);
  });

  test("and warn of what they pass over", async () => {
    const { warnings } = await offline("sft", [
      { prompt: "Q", answer: "4", solution: "2 + 2 = 4" },
      { prompt: "R", completion: "5", reasoning: "Because." },
      { prompt: "S", completion: "", label: false },
    ]);
    const expected = [
      /data:1: .*bare answer/,
      /data:2: .*"reasoning"/,
      /data:3: .*is empty/,
      /data:3: "label" is false/,
    ];
    expect(warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });
});

test.each([
  ["ready", ["RW", "WW", "WW", "WW"]],
  ["ready", ["R", "W", "W", "W"]],
  ["ready", ["RC", "CC"]],
  ["warm-start", ["RW", ...Array(9).fill("WW")]],
  ["raise-max-tokens", ["CC", "CW"]],
  ["too-easy", ["RW", ...Array(9).fill("RR")]],
  ["raise-temperature", ["RR", "WW"]],
  ["check-rewards", ["??", "??", "RW"]],
])("the verdict is %s on %j, of right, wrong and cut off", (kind, groups) => {
  const attempt = (mark) => {
    const correct = mark === "?" ? null : mark === "R";
    return { text: "", correct, reward: correct === null ? null : Number(correct), truncated: mark === "C" };
  };
  expect(
    readinessOf(
      groups.map((marks) => [...marks].map(attempt)),
      {},
    ).kind,
  ).toBe(kind);
});

test("a dry run of RL counts the rows, finds answers that pass, and writes no run", async () => {
  const out = join(scratch(), "run");
  const data = range(10).map((index) => ({
    Question: `Say ${index}\x1b[2J`,
    gold: `it is ${index}`,
    topic: "t",
  }));
  const rewards = [({ completion, row }) => completion === row.answer];
  const report = await dryRun({
    ...tiny,
    data,
    rewards,
    out,
    evalEvery: 5,
    groupSize: 2,
    stop: [..."abcdefghijklmnopqrstuvwxyz"],
    maxTokens: 64,
  });
  expect(report).toMatchObject({
    sources: [{ fields: { prompt: ["Question"], answer: ["gold"] }, otherColumns: ["topic"] }],
    rows: { train: 8, heldOut: { "held-out": 2 }, skipped: 0, leftOut: 0 },
    cost: { steps: 100, trainingPassRan: false },
    verdict: { kind: "try-sft", advice: expect.stringContaining("columns.completion=answer") },
  });
  expect(existsSync(out)).toBe(false);
  expect(describeDryRun(report)).toMatch(
    /Verdict: your rows have answers that pass: try SFT first\n {2}0 of 32/,
  );
  expect(describeDryRun(report)).not.toContain("\x1b");
});

test("a dry run of stages tries those that need no earlier stage's rows", async () => {
  const stages = [
    { name: "warm", algorithm: "sft", system: "S" },
    { name: "pairs", sample: { format: "pairs" } },
    { name: "prefer", algorithm: "dpo", data: "stage:pairs" },
    { name: "rl", groupSize: 2 },
  ];
  const report = await dryRun({ ...tiny, data: "task:arithmetic?limit=8", maxTokens: 2, stages });
  expect(report.stages.map(({ trial, waitsFor }) => [trial?.verdict.kind, waitsFor.toSorted()])).toEqual([
    ["ready", []],
    [undefined, ["warm"]],
    [undefined, ["pairs", "warm"]],
    ["raise-max-tokens", ["prefer"]],
  ]);
  expect(marked(report.stages[3].trial.shown[0].sequences[0])).toMatch(/^<\|system\|>S/);
});

test("an evaluation with no right answer gets completions and the same advice", async () => {
  const advise = async (completion) => {
    const data = range(5).map((n) => ({ prompt: `${n} + 1 =`, answer: n + 1, completion }));
    return adviceSections(await evaluate({ data, rewards: ["math"], out: join(scratch(), "evaluation") }));
  };
  expect(await advise("No idea.")).toEqual([
    expect.stringContaining("0 + 1 =  (answer: 1)\n    wrong: No idea."),
    expect.stringContaining("Advice: warm-start first\n  0 of 5 completions were right."),
  ]);
  expect(await advise("1")).toEqual([]);
});

test("a dry run under an environment shows an episode that it played", async () => {
  const environment = ({ row }) => ({
    messages: [user(`Guess ${row.secret}`)],
    step: () => ({ reward: 0, done: true }),
  });
  const { shown } = await dryRun({ ...tiny, data: [{ secret: 7 }], environment, groupSize: 2, maxTokens: 2 });
  expect(marked(shown[0].sequences[0])).toMatch(/^<\|user\|>Guess 7<\|assistant\|>\[.*<\|end\|>\]$/s);
});
