// No problem that a model or its ancestors trained on may count as held out, and both sides must be graded alike.
import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { escapeRegExp } from "../../src/base/regexp.js";
import { evaluate, exportModel, train, view } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";

const tiny = {
  model: "random:tiny",
  algorithm: "sft",
  rewards: [() => true],
  steps: 1,
  promptsPerStep: 2,
  maxTokens: 1,
  lora: { rank: 1 },
  tensorboard: false,
};

/** Each question has a number that can be found again in whatever the model is shown. */
const numberIn = (value) => /item\s+(\d+)/i.exec(JSON.stringify(value))[1];
const ask = (number, copy = 0) => (copy % 2 ? `ITEM  ${number}?` : `item ${number}?`);

const layouts = {
  prompt: { row: (text) => ({ prompt: text }) },
  question: { row: (text) => ({ question: text }), promptTemplate: "Q: {question}" },
  column: { row: (text) => ({ task: text }), promptTemplate: "Solve {task} now" },
  sharedQuestion: {
    row: (text) => ({ passage: text, question: "Why?" }),
    promptTemplate: "{passage} {question}",
  },
  chat: {
    row: (text, id) => ({
      prompt: [
        { role: "system", content: `Be ${id % 2}.` },
        { role: "user", content: text },
      ],
    }),
  },
};

function rowsOf(layout, numbers, copies) {
  return numbers.flatMap((number) =>
    range(copies).map((copy) => ({
      id: `${number}-${copy}`,
      ...layouts[layout].row(ask(number, copy), copy),
      answer: "1",
    })),
  );
}

test("over layouts, templates, mixes and stages, what counts as held out was never trained on", async () => {
  const cases = fc.record({
    layout: fc.constantFrom(...Object.keys(layouts)),
    copies: fc.integer({ min: 1, max: 3 }),
    shape: fc.constantFrom("run", "mix", "evalData", "continued", "stages"),
    overlap: fc.integer({ min: 0, max: 40 }),
  });
  const property = fc.asyncProperty(cases, async ({ layout, copies, shape, overlap }) => {
    const { promptTemplate } = layouts[layout];
    const numbers = range(40);
    const others = range(40).map((index) => index + 40 - overlap);
    const [data, more] = [rowsOf(layout, numbers, copies), rowsOf(layout, others, copies)];
    const base = { ...tiny, promptTemplate, data, out: join(scratch(), "run") };
    const earlier = { data: more, evalEvery: 0, columns: { completion: "answer" } };
    const config = {
      run: async () => base,
      mix: async () => ({ ...base, data: { first: { data }, second: { data: more } } }),
      evalData: async () => ({ ...base, evalData: more }),
      continued: async () => ({
        ...base,
        model: (await train({ ...base, ...earlier, out: join(scratch(), "run") })).out,
      }),
      stages: async () => ({ ...base, stages: [{ name: "warm", ...earlier }, { name: "last" }] }),
    }[shape];
    const { out, comparisons } = await train(await config());

    const run = new RunReader(out);
    const heldOut = run.heldOutSets();
    const trained = { evalData: numbers, continued: others }[shape]?.map(String) ?? [];
    const accuracies = comparisons.filter(({ measure }) => measure === "accuracy");
    for (const { set, pairs, verdict } of accuracies) {
      const own = new Set(heldOut[set].map(numberIn));
      const clean = [...own].filter((number) => !trained.includes(number));
      if (clean.length < 5 && clean.length < own.size) expect(verdict).toBe("invalid");
      else expect({ pairs, verdict }).toEqual({ pairs: clean.length, verdict: "unclear" });
    }
    expect(accuracies.length).toBeGreaterThan(0);
  });
  await fc.assert(property, { seed: 3, numRuns: 25 });
});

test("the rows that a pipeline's stages really train on hold none of its held-out problems", async () => {
  const seen = new Set();
  const record = ({ row, step }) => step > 0 && Boolean(seen.add(numberIn(row)));
  const online = { algorithm: "reinforce", groupSize: 1, promptsPerStep: 120, evalEvery: 0 };
  const { out } = await train({
    ...tiny,
    rewards: [record],
    data: rowsOf("column", range(40), 3),
    promptTemplate: layouts.column.promptTemplate,
    // The first stage asks the same questions from another column, in other words.
    stages: [{ ...online, data: rowsOf("question", range(40), 2), promptTemplate: "Q: {question}" }, {}],
    out: join(scratch(), "run"),
  });
  const heldOut = new Set(new RunReader(out).heldOutSets()["held-out"].map(numberIn));
  expect([heldOut.size, seen.size]).toEqual([8, 32]);
  expect([...heldOut].filter((number) => seen.has(number))).toEqual([]);
});

test("splitBy keeps a value on one side, and makes it the unit", async () => {
  const data = range(100).map((index) => ({ prompt: ask(index), answer: "1", source: `book ${index % 20}` }));
  const { out, comparisons } = await train({ ...tiny, data, splitBy: "source", out: scratch() });
  const rows = new RunReader(out).heldOutSets()["held-out"];
  expect([rows.length, new Set(rows.map(({ source }) => source)).size, comparisons[0].pairs]).toEqual([
    20, 4, 4,
  ]);
  await expect(train({ ...tiny, data, splitBy: "book", out: scratch() })).rejects.toThrow(
    /splitBy: data:1 has no value/,
  );
});

test("eval knows a copy of the training file, and picks the rows that training holds out", async () => {
  const rows = rowsOf("prompt", range(50), 1);
  const { out } = await train({ ...tiny, data: rows, evalSize: 6, out: scratch() });
  const measure = (data, more) =>
    evaluate({ model: out, data, rewards: tiny.rewards, generalText: false, out: scratch(), ...more });
  expect((await measure(dataFile("copy.jsonl", jsonLines(rows)))).comparison.accuracy).toMatchObject({
    pairs: 6,
    trainedOn: 44,
  });
  expect((await measure(rows, { evalSize: 6 })).comparison.accuracy).not.toHaveProperty("trainedOn");
  const spoiled = await measure(rows.slice(0, 10));
  expect(spoiled.comparison.accuracy.verdict).toBe("invalid");
  expect(spoiled.findings).toEqual([
    { question: "Did it improve?", answer: expect.stringMatching(/invalid.*trained on/) },
  ]);
});

test.each([false, true])(
  "a reward that is edited before a resume gives no gain (stages: %s)",
  async (staged) => {
    const reward = dataFile("reward.js", "export default () => false;");
    const config = {
      ...tiny,
      data: rowsOf("prompt", range(50), 1),
      rewards: [reward],
      learningRate: 0,
      out: scratch(),
    };
    await train({ ...config, ...(staged && { stages: [{}] }) });
    writeFileSync(reward, "export default () => true;");
    const { comparisons } = await train({
      ...config,
      resume: true,
      ...(staged ? { stages: [{}, {}] } : { steps: 2 }),
    });
    expect(comparisons[0]).toMatchObject({ before: 1, after: 1, verdict: "unclear" });
  },
);

test.each([false, true])(
  "a moved project resumes, evaluates, exports and shows no path (stages: %s)",
  async (staged) => {
    const project = scratch();
    const base = await train({
      ...tiny,
      data: rowsOf("prompt", [99], 1),
      evalEvery: 0,
      lora: false,
      out: scratch(),
    });
    cpSync(join(base.out, "model"), join(project, "base"), { recursive: true });
    const data = dataFile("rows.jsonl", jsonLines(rowsOf("prompt", range(30), 1)), project);
    const rewards = [dataFile("reward.js", "export default () => true;", project)];
    await train({
      ...tiny,
      model: join(project, "base"),
      data,
      rewards,
      ...(staged && { stages: [{}] }),
      out: join(project, "runs/a"),
    });

    const moved = join(scratch(), "elsewhere");
    renameSync(project, moved);
    const out = join(moved, "runs/a");
    const resumed = await train({
      resume: true,
      out,
      memoryLimit: 3,
      ...(staged ? { stages: [{}, {}] } : { steps: 2 }),
    });
    expect(resumed).toMatchObject({ finished: true, steps: 2 });
    await exportModel({ run: out, format: "merged", out: join(moved, "merged") });

    // The run alone, away from its inputs and without its data.
    rmSync(join(moved, "rows.jsonl"));
    const alone = join(scratch(), "a");
    cpSync(out, alone, { recursive: true, verbatimSymlinks: true });
    const report = await evaluate({ model: alone, generalText: false });
    expect(report.comparison.accuracy.pairs).toBe(6);
    expect(report.names.baseline).toMatch(/elsewhere\/base$/);
    expect(readFileSync(join(report.out, "report.json"), "utf8")).not.toMatch(/"\/\w/);
    await view({ paths: alone, out: join(moved, "report.html") });
    const absolutePath = new RegExp(`[^.]${escapeRegExp(tmpdir())}/`);
    expect(readFileSync(join(moved, "report.html"), "utf8")).not.toMatch(absolutePath);
  },
);

test("a failure is stored with its reason, after the last whole step is saved", async () => {
  const config = { ...tiny, data: rowsOf("prompt", range(10), 1), steps: 5, evalEvery: 0, out: scratch() };
  const onStep = ({ step }) => {
    if (step === 3) throw new Error("the tracker is down");
  };
  await expect(train({ ...config, onStep })).rejects.toThrow("the tracker is down");
  expect(new RunReader(config.out).ending()).toEqual({ how: "failed", reason: "the tracker is down" });
  const taken = [];
  await train({ ...config, resume: true, onStep: ({ step }) => void taken.push(step) });
  expect([taken, new RunReader(config.out).ending().how]).toEqual([[4, 5], "finished"]);
});

test("every failed reward call is counted, across a resume, and process.exit is one", async () => {
  let calls = 0;
  const flaky = async ({ step }) => {
    await null;
    return step > 0 && ++calls % 4 === 0 ? process.exit(0) : calls % 2;
  };
  const config = {
    ...tiny,
    algorithm: "dr-grpo",
    data: rowsOf("prompt", range(10), 1),
    rewards: [flaky],
    evalEvery: 0,
    out: scratch(),
  };
  await train(config);
  const { rewardCalls, warnings } = await train({ ...config, steps: 4, resume: true });
  expect(rewardCalls).toEqual([{ term: "flaky", calls: 64, throws: 16, nulls: 0, timeouts: 0 }]);
  expect(warnings.find(({ kind }) => kind === "faults:flaky").message).toMatch(
    /of 64 calls, 16 threw.*process\.exit\(0\)/,
  );
});

test("a reward that always hangs ends the run after its first few time-outs", async () => {
  let calls = 0;
  const hangs = ({ prompt }) => {
    calls += 1;
    while (prompt);
  };
  const rewards = [{ use: hangs, timeout: 0.05 }];
  await expect(
    train({ ...tiny, data: rowsOf("prompt", range(1000), 1), rewards, out: scratch() }),
  ).rejects.toThrow(/timed out/);
  // The audit spends up to two seconds on it. The first evaluation alone would then make 200 calls.
  expect(calls).toBeLessThan(120);
});

test("a prompt of 50 MB is refused before it is tokenised", async () => {
  const data = [{ prompt: "word ".repeat(1e7), answer: "1" }];
  await expect(train({ ...tiny, data, out: scratch() })).rejects.toThrow(
    /data:1: the prompt has 50000000 characters/,
  );
});
