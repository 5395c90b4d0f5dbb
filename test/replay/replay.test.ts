import { describe, expect, test } from "vitest";
import { mean } from "../../src/base/arrays.js";
import { train } from "../../src/index.js";
import { replay } from "../../src/replay/replay.js";
import { RunReader } from "../../src/store/run-reader.js";
import { readStudyFile } from "../../src/study/config.js";
import { rlvr, scratch } from "../support/cli.js";
import { dataFile } from "../support/data-file.js";
import { tinyStudy } from "../support/study.js";

function logOf(lines, name = "log.jsonl") {
  const texts = lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line)));
  return dataFile(name, texts.join("\n"));
}

const groups = [
  { correct: [1, 1], style: [1, 0] },
  { correct: [1, 0], style: [0, 1] },
  { correct: [0, 0], style: [1, 1] },
];
const rowsOf = (group) => [0, 1].map((row) => ({ correct: group.correct[row], style: group.style[row] }));
const each = (make) => groups.flatMap((group, index) => rowsOf(group).map((row) => make(row, index)));
const column = (name) => groups.flatMap((group) => group[name]);
const turns = [
  { role: "system", content: "s" },
  { role: "user", content: "u" },
];

describe("another trainer's log", () => {
  const tried = { weights: { style: [0, 0.5, 2] }, trainedWith: { style: 0.5 } };

  test("gives the advantages that are worked out by hand", async () => {
    const { alternatives } = await replay({ source: logOf(groups), ...tried });
    // Unscaled, the three groups' advantages have the sizes w/2, |1 − w|/2 and 0. Scaled, any but 0 is 1/√2.
    expect(alternatives.map(({ metrics }) => metrics["groups/advantage_size"].toFixed(3))).toEqual(
      [Math.SQRT1_2 / 3, (2 * Math.SQRT1_2) / 3, (2 * Math.SQRT1_2) / 3, 1 / 6, 1 / 6, 1 / 2].map((size) =>
        size.toFixed(3),
      ),
    );
    expect(alternatives.map(({ flipped }) => flipped)).toEqual([0, 0, 1 / 3, 0, 0, 1 / 3]);
    expect(alternatives.filter(({ isOriginal }) => isOriginal)).toMatchObject([
      { weight: 0.5, scale: "group", shift: 0 },
    ]);
  });

  test.each([
    ["lists by name", groups.map((rewards) => ({ prompt: turns, rewards, advantages: [1, 2] }))],
    ["a list of records", groups.map((group) => ({ rewards: rowsOf(group) }))],
    [
      "nested completions",
      groups.map((group) => ({ id: 7, samples: rowsOf(group).map((scores) => ({ text: "t", scores })) })),
    ],
    [
      "completions by prompt",
      each((row, index) => ({ step: 3, input: `q${index}`, output: "4", gts: 4, ...row })),
    ],
    [
      "interleaved completions",
      each((rewards, uid) => ({ uid, rewards })).sort((a, b) => a.rewards.style - b.rewards.style),
    ],
    [
      "verdicts",
      each((row, group) => ({
        group,
        terms: { correct: { score: row.correct === 1 }, style: { score: row.style } },
      })),
    ],
    [
      "a whole step",
      [{ step: 1, prompt: [..."aabbcc"], rewards: { correct: column("correct"), style: column("style") } }],
    ],
    ["rows in order", each((row) => row), { groupSize: 2 }],
    [
      "a column of its own",
      each((row, index) => ({ ...row, key: index, noise: 3 })),
      { groupBy: "key", terms: ["correct", "style"] },
    ],
    [
      "a total",
      each((row, group) => ({ group, reward: row.correct + row.style / 2, ...row })),
      { trainedWith: undefined },
    ],
    [
      "a spreadsheet with decimal commas",
      [
        "Rewards of run 7",
        "Prompt ID;correct;style",
        ...each((row, id) => `${id};${row.correct},0;${row.style},00`),
      ],
      {},
      "log.csv",
    ],
    [
      "CSV",
      ["prompt,correct,style,advantage", ...each((row, index) => `q${index},${row.correct},${row.style},9`)],
      {},
      "log.csv",
    ],
  ])("reads the same from %s", async (_, lines, options = {}, name = undefined) => {
    const figures = async (source, more) =>
      (await replay({ source, ...tried, ...more })).alternatives.map(({ metrics, shift }) =>
        [metrics["groups/no_advantage"], metrics["groups/advantage_size"], shift].map((value) =>
          value.toFixed(9),
        ),
      );
    expect(await figures(logOf(lines, name), options)).toEqual(await figures(logOf(groups), {}));
  });

  test("takes its first reward as the outcome, even if the first row lacks it", async () => {
    const rows = [null, 1, 0].map((math) => ({ prompt: "q", math, style: 1 }));
    expect((await replay({ source: logOf(rows) })).notes[1]).toMatch(/math is the outcome/);
  });

  test("may hold one reward, with unjudged completions", async () => {
    const { original } = await replay({ source: logOf([{ rewards: [1, null, 1] }, { rewards: [1, 0, 0] }]) });
    expect(original.metrics).toMatchObject({ "groups/judged": 2, "groups/no_advantage": 0.5 });
  });

  test.each([
    [[{ correct: 1 }, { correct: 0 }], {}, /:1: nothing says which group/],
    [
      [
        { group: 1, correct: 1 },
        { group: 2, correct: 0 },
      ],
      {},
      /every group has one completion/,
    ],
    [[groups[0], { correct: [1, 0], style: [1] }], {}, /:2: correct has 2 values and style has 1/],
    [
      [
        { group: 1, correct: 1 },
        { group: 1, correct: "oops" },
      ],
      {},
      /:2: correct is not a finite number/,
    ],
    [[{ prompt: "a", completion: "b" }], {}, /holds no rewards/],
    [groups, { weights: { stile: [1] } }, /no reward is named stile. The rewards are correct, style/],
    [groups, { credit: { style: ["per-token"] } }, /needs step scores/],
  ])("is refused with the cause: %#", async (lines, options, message) => {
    await expect(replay({ source: logOf(lines), ...options })).rejects.toThrow(message);
  });

  test("is replayed by the CLI without the addon, which says that the weight cancels", async () => {
    const file = logOf(Array(10).fill(groups).flat());
    const env = { RLVR_CACHE: scratch(), PATH: "" };
    const { code, stdout } = await rlvr(
      ["replay", file, "--trained-with", "style=0.2", "--weight", "style=0.2,2"],
      { env },
    );
    expect(code).toBe(0);
    expect(stdout).toMatch(/The weight of style \(0.2\) cancels[\s\S]*group +scalar +0.2 .*as trained/);
  });
});

test("a run's rollouts give again the diagnostics that it logged, step credit and shuffle included", async () => {
  const { file, out } = tinyStudy();
  const { base, arms } = readStudyFile(file);
  const [even, low] = arms.shaped.rewards;
  await train({
    ...base,
    rewards: [even, { ...low, credit: "process", shuffle: true }],
    seed: 5,
    evalEvery: 0,
    out,
  });
  const run = new RunReader(out);
  const { original, alternatives } = await replay({ source: out, credit: { low: ["process", "unscaled"] } });
  expect(original.sentences).toEqual(run.summary().diagnosis);
  expect(original.sentences[2]).toMatch(/steps in a completion, and could check 25.0% of the lines/);
  expect(original.metrics["groups/advantage_size"]).toBeCloseTo(
    mean(run.metrics().map((line) => line["groups/advantage_size"])),
    12,
  );
  expect(original.metrics["terms/low/steps"]).toBeGreaterThan(0.5);
  expect(alternatives.filter(({ shift }) => shift === 0)).toMatchObject([{ isOriginal: true }]);
  await expect(replay({ source: out, groupSize: 4 })).rejects.toThrow(/A run records its own/);
});

test("each set of a mix is replayed under its own rewards", async () => {
  const { file, out } = tinyStudy();
  const { base, arms } = readStudyFile(file);
  const [even, low] = arms.shaped.rewards;
  const data = {
    plain: { data: base.data },
    shaped: {
      data: { task: "arithmetic" },
      rewards: [
        { ...low, weight: 2 },
        { ...even, weight: 0.25 },
      ],
    },
  };
  await train({ ...base, data, algorithm: "dr-grpo", evalEvery: 0, out });
  expect((await replay({ source: out })).original.metrics["groups/advantage_size"]).toBeCloseTo(
    mean(new RunReader(out).metrics().map((line) => line["groups/advantage_size"])),
    12,
  );
});
