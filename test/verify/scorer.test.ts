import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { InputError, RunError } from "../../src/base/errors.js";
import { defineBuiltIn } from "../../src/verify/built-in.js";
import type { Fault } from "../../src/verify/faults.js";
import { createScorer, type ScorerOptions } from "../../src/verify/scorer.js";
import type { RewardSpec } from "../../src/verify/spec.js";
import type { RewardFunction, RewardInput } from "../../src/verify/types.js";
import { dataFile } from "../support/data-file.js";

const row = { prompt: "What is 4 + 5?", answer: "9" };

async function open(specs: RewardSpec[], options?: ScorerOptions) {
  const scorer = await createScorer(specs, options);
  onTestFinished(() => scorer.close());
  const score = (texts: string[], columns = {}) =>
    scorer.scoreGroup({ row: { ...row, ...columns }, completions: texts.map((text) => ({ text })) });
  const rewards = async (texts: string[], columns = {}) =>
    (await score(texts, columns)).map((one) => one.reward);
  return { scorer, score, rewards };
}

const moduleOf = (source: string) => dataFile("mine.ts", source);

describe("terms", () => {
  test("the reward is the weighted sum, and the first term decides correctness", async () => {
    const { score } = await open(["exact", { use: "think-format", weight: 0.25 }]);
    expect(await score(["<think>4+5</think>9", "9", "<think>hm</think>8", "<think>9"])).toMatchObject([
      { reward: 1.25, correct: true, answer: "9" },
      { reward: 1, correct: true },
      { reward: 0.25, correct: false, answer: "8" },
      { reward: 0, correct: false },
    ]);
  });

  test("an unparseable completion shifts no later score", async () => {
    const { rewards } = await open(["math"]);
    expect(await rewards(["no idea", "\\boxed{9}", "\\boxed{2}"])).toEqual([0, 1, 0]);
  });

  test("outcome, threshold, names, credit and shuffle", async () => {
    const credit = { mode: "tokens" };
    const { scorer, score } = await open([
      "exact",
      { use: "exact", credit, shuffle: true },
      { use: ({ response }: RewardInput) => response.length / 4, outcome: true, threshold: 0.5 },
    ]);
    expect(scorer.terms).toEqual([
      { name: "exact", weight: 1, threshold: 1, outcome: false },
      { name: "exact-2", weight: 1, threshold: 1, outcome: false, credit, shuffle: true },
      { name: "custom", weight: 1, threshold: 0.5, outcome: true },
    ]);
    expect((await score(["9", "ab"])).map((one) => one.correct)).toEqual([false, true]);
  });

  test("a function gets the whole input", async () => {
    let seen: RewardInput | undefined;
    const { scorer } = await open([
      (input) => {
        seen = input;
        return true;
      },
    ]);
    const completions = [{ text: "so</think>\n9", tokenIds: [3, 4], truncated: true }];
    await scorer.scoreGroup({ row, step: 7, completions });
    const expected = {
      completion: "so</think>\n9",
      response: "9",
      tokenIds: [3, 4],
      truncated: true,
      step: 7,
    };
    expect(seen).toEqual({ ...expected, prompt: row.prompt, row, signal: expect.any(AbortSignal) });
  });

  test("a gated term is not called unless its gate passes", async () => {
    const asked: string[] = [];
    const bonus: RewardFunction = ({ response }) => asked.push(response) && 0.5;
    const { rewards } = await open([
      { use: bonus, gate: "exact" },
      { use: "exact", outcome: true },
    ]);
    expect(await rewards(["8", "9"])).toEqual([0, 1.5]);
    expect(asked).toEqual(["9"]);
  });

  test("ensembles", async () => {
    const has = (letter: string) => (input: RewardInput) => input.response.includes(letter);
    const of = [has("a"), has("b"), has("c")];
    const scores = async (use: string, members: unknown[] = of) =>
      (await open([{ use, of: members }])).rewards(["", "a", "ab", "abc"]);
    expect(await scores("all")).toEqual([0, 0, 0, 1]);
    expect(await scores("any")).toEqual([0, 1, 1, 1]);
    expect(await scores("majority")).toEqual([0, 0, 1, 1]);
    expect(await scores("min", [() => 0.4, has("b")])).toEqual([0, 0, 0.4, 0.4]);
    expect(await scores("all", [{ use: () => 0.4, threshold: 0.3 }, has("b")])).toEqual([0, 0, 1, 1]);
    expect(await scores("any", [() => ({ score: null }), has("b")])).toEqual([0, 0, 1, 1]);
    expect(await scores("all", [() => ({ score: null }), has("b")])).toEqual([null, null, null, null]);
  });

  test("a route that does not apply adds nothing and is no fault", async () => {
    const { scorer, score } = await open([
      {
        use: "route",
        column: "info.kind",
        cases: { sum: "exact" },
        otherwise: { use: () => 0.5, threshold: 0.5 },
      },
      { use: "route", column: "info.kind", cases: { sum: () => 2 } },
    ]);
    expect(await score(["9"], { info: { kind: "sum" } })).toMatchObject([{ reward: 3, correct: true }]);
    expect(await score(["9"], { info: { kind: "constructor" } })).toMatchObject([
      { reward: 0.5, correct: true },
    ]);
    expect(scorer.faults[1]).toMatchObject({ calls: 1, nulls: 0 });
  });

  test("the model reward is handed in, or refused", async () => {
    const options = z.object({ bias: z.number() });
    const model = defineBuiltIn({ options, runs: "async", create: ({ bias }) => ({ score: () => bias }) });
    const { rewards } = await open([{ use: "model", bias: 3 }], { extra: { model } });
    expect(await rewards(["x"])).toEqual([3]);
    await expect(createScorer([{ use: "model", bais: 3 }], { extra: { model } })).rejects.toThrow(/bais/);
    await expect(createScorer(["model"])).rejects.toThrow(/runs a model/);
  });

  test.each<[RewardSpec[], RegExp]>([
    [[], /at least one/],
    [["mth"], /no reward is named "mth".*math, exact/],
    [[{ use: "exact", wieght: 1 }], /rewards\.0\.wieght.*ignoreCase.*weight/],
    [[{ use: "exact", ignoreCase: "yes" }], /rewards\.0\.ignoreCase/],
    [[{ use: "all", of: ["exact", { use: "exact", weight: 2 }] }], /of\.1\.weight/],
    [[{ use: "exact", gate: true }], /waits on itself/],
    [["exact", { use: "math", gate: "exakt" }], /exact, math/],
    [["exact", "math"].map((use) => ({ use, outcome: true })), /only one/],
    [["exact", "math"].map((use) => ({ use, name: "a" })), /two rewards/],
    [["./missing.ts"], /no such module/],
  ])("refuses %j", async (specs, message) => {
    const error = await createScorer(specs).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
  });
});

describe("faults", () => {
  test("null leaves the row unjudged; every other failure scores 0; all are counted", async () => {
    const results: Record<string, unknown> = {
      nan: Number.NaN,
      text: "1",
      bare: null,
      void: { score: null },
      ok: 1,
    };
    const faults: Fault[] = [];
    const flaky = ({ completion }: RewardInput) =>
      (completion === "throw" ? JSON.parse("{") : results[completion]) as number;
    const { scorer, score } = await open([flaky, () => 0.5], { onFault: (fault) => faults.push(fault) });
    const scored = await score(["nan", "undefined", "text", "bare", "throw", "void", "ok"]);
    expect(scored.map((one) => one.reward)).toEqual([0.5, 0.5, 0.5, 0.5, 0.5, null, 1.5]);
    expect(scored.map((one) => one.correct)).toEqual([false, false, false, false, false, null, true]);
    expect(scorer.faults[0]).toMatchObject({ term: "flaky", calls: 7, throws: 5, nulls: 1, timeouts: 0 });
    expect(faults.map((fault) => fault.row)).toEqual(Array(6).fill(row));
  });

  test("a null from a term with no weight leaves the row in", async () => {
    const watched = (weight: number) => open(["exact", { use: () => ({ score: null }), weight }]);
    expect(await (await watched(0)).score(["9"])).toMatchObject([{ reward: 1, correct: true }]);
    expect(await (await watched(1)).score(["9"])).toMatchObject([{ reward: null, correct: true }]);
  });

  test("a group result of the wrong length scores the group 0", async () => {
    const use = (inputs: RewardInput[]) =>
      inputs.filter((input) => input.response).map((_, rank) => rank + 1);
    const { rewards, scorer } = await open([{ use, group: true }]);
    expect(await rewards(["a", "b"])).toEqual([1, 2]);
    expect(await rewards(["a", "", "b"])).toEqual([0, 0, 0]);
    expect(scorer.faults[0]?.examples[0]?.message).toMatch(/2 results for 3/);
  });

  test("a closure that loops or waits for ever times out, and its neighbours do not", async () => {
    let signal: AbortSignal | undefined;
    const use: RewardFunction = (input) => {
      while (input.response === "loop");
      if (input.response !== "wait") return sleep(20, 1);
      signal = input.signal;
      return new Promise(() => {});
    };
    const { scorer, rewards } = await open([{ use, timeout: 0.3 }]);
    expect(await rewards(["a", "loop", "wait", "b"])).toEqual([1, 0, 0, 1]);
    expect(scorer.faults[0]?.timeouts).toBe(2);
    expect(signal?.aborted).toBe(true);
  });

  test("a module that hangs or exits costs only the guilty completion", async () => {
    const use = moduleOf(`export default async ({ response }: { response: string }) => {
      while (response === "loop");
      await new Promise((resolve) => setTimeout(resolve, 5));
      while (response === "late loop");
      if (response === "exit") process.exit(1);
      return { score: 1, answer: response };
    };`);
    const { scorer, rewards } = await open([{ use, timeout: 0.3 }]);
    const groups = await Promise.all([rewards(["a", "loop", "exit"]), rewards(["b", "late loop", "c"])]);
    expect(groups).toEqual([
      [1, 0, 0],
      [1, 0, 1],
    ]);
    expect(scorer.faults[0]).toMatchObject({ term: "mine", timeouts: 2, throws: 1 });
  });

  test("a module may export a spec, and must export something", async () => {
    const { rewards } = await open([moduleOf("export default { use: 'any', of: ['exact', () => 0] };")]);
    expect(await rewards(["9", "8"])).toEqual([1, 0]);
    await expect(createScorer([moduleOf("export const reward = () => 1;")])).rejects.toThrow(
      /export default/,
    );
  });

  test("aborting rejects and counts no fault", async () => {
    const hang = moduleOf("export default () => new Promise(() => {});");
    const { scorer } = await open([() => new Promise(() => {}), hang]);
    const scoring = scorer.scoreGroup({ row, completions: [{ text: "" }], signal: AbortSignal.timeout(30) });
    await expect(scoring).rejects.toThrow(/abort/);
    expect(scorer.faults.map((term) => term.calls)).toEqual([0, 0]);
  });

  test("check stops a reward that dies late, but not one bad row", async () => {
    const { scorer, score } = await open(["exact"]);
    await score(["9", "9"], { answer: "" });
    scorer.check();
    expect(() => scorer.check({ final: true })).toThrow(RunError);
    for (let group = 0; group < 500; group++) await score(["9", "8"]);
    scorer.check({ final: true });
    for (let group = 0; group < 40; group++) await score(["9", "8"], { answer: "" });
    expect(() => scorer.check()).toThrow(/exact.*82 could not be judged.*What is 4 \+ 5/);
  });
});
