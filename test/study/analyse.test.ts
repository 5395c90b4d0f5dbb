import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { contrastOf } from "../../src/study/compare.js";
import { falseClaims, simulate } from "../support/simulated-study.js";

describe("verdicts", () => {
  const all = ["arm", "arm+shuffle", "control"];
  test.each([
    ["confirmed", "gain", (arm) => (arm === "arm" ? 0.3 : 0), all, /depends on what the reward measures/],
    ["confirmed", "loss", (arm) => (arm === "arm" ? -0.25 : 0), all, /a confirmed loss/],
    ["matched-by-shuffle", "gain", () => 0.3, all, /can't be credited/],
    ["not-replicated", "gain", (_, fresh) => (fresh ? 0 : 0.3), ["arm", "control"], /did not hold/],
    ["null", undefined, () => 0, [], /80% chance of finding an effect of [\d.]+ points/],
    ["pending", "gain", (_, fresh) => (fresh ? undefined : 0.3), ["arm", "control"], /until fresh seeds/],
    ["pending", "gain", (arm) => (arm === "arm" ? 0.3 : undefined), all, /until its shuffle control/],
    ["pending", undefined, () => undefined, [], /pending/],
  ])("%s (%s)", (verdict, direction, lift, followed, sentence) => {
    const result = simulate({ lift });
    expect([result.verdicts[0].verdict, result.verdicts[0].direction]).toEqual([verdict, direction]);
    expect(result.verdicts[0].sentence).toMatch(sentence);
    expect([...result.followed].sort()).toEqual(followed);
  });

  test("an arm with nothing to shuffle is confirmed by fresh seeds, and says so", () => {
    const [{ verdict, sentence }] = simulate({ lift: () => 0.3, shuffles: false }).verdicts;
    expect([verdict, sentence]).toEqual(["confirmed", expect.stringContaining("does not apply")]);
  });

  test("a candidate named in advance gets fresh seeds, and may still be null", () => {
    const result = simulate({ lift: () => 0, contrasts: [{ arm: "arm", candidate: true }] });
    expect(result.contrasts.map(({ stage }) => stage)).toEqual(["first", "fresh"]);
    expect(result.verdicts[0]).toMatchObject({ verdict: "null", floor: result.contrasts[1].detectable });
  });

  test("one seed claims nothing, and its report is unchanged by JSON", () => {
    const { followed: _, ...report } = simulate({ lift: () => 0.3, seeds: 1 });
    expect(report.contrasts[0]).toMatchObject({ low: null, high: null, detectable: null });
    expect(report.verdicts[0]).toMatchObject({ verdict: "null", floor: null });
    expect(JSON.parse(JSON.stringify(report))).toEqual(report);
  });

  test.each([
    { studies: 100, armCount: 5, named: false },
    // The hardest case: the first seeds screen nothing out.
    { studies: 300, armCount: 2, named: true },
  ])(
    "identical arms claim an effect at most 5 times in 100, where pooled McNemar claims many: %j",
    (design) => {
      const { verdicts, pooled } = falseClaims(design, { problems: 100, spread: 0.06, churn: 0.2 });
      expect(verdicts).toBeLessThanOrEqual(0.05);
      expect(pooled).toBeGreaterThan(0.2);
    },
  );
});

test("predictions are held or failed by their estimate, and a late one is marked", () => {
  const { predictions } = simulate({
    arms: { control: {}, arm: {}, slow: {} },
    lift: (arm) => (arm === "slow" ? undefined : 0.2),
    predictions: [
      { arm: "arm", against: "control", min: 0.15, max: 0.25 },
      { arm: "arm", against: "control", max: 0 },
      { arm: "slow", min: 0 },
      { arm: "control", min: 0.4, max: 0.5 },
    ],
  });
  expect(predictions.map(({ result }) => result)).toEqual(["held", "failed", "pending", "held"]);
  expect(predictions[3].sentence).toMatch(
    /^Held: accuracy of control is from 40.0% to 50.0% \(written after the freeze\)/,
  );
});

describe("a contrast", () => {
  const names = { arm: "b", against: "a", endpoint: "accuracy", stage: "first" as const };
  const runs = (...rows) => rows.map((scores) => ({ scores }));

  test("reproduces the published +1.47 points, [-0.27, +3.20] and p = 0.115", () => {
    const arm = (isRight) =>
      runs(...range(3).map((seed) => range(500).map((row) => Number(isRight(3 * row + seed)))));
    const { pooled } = contrastOf(
      names,
      arm((pair) => pair >= 100 && pair < 700),
      arm((pair) => pair < 622),
    );
    expect([pooled.gained, pooled.lost, pooled.p.toFixed(3)]).toEqual([100, 78, "0.115"]);
    for (const [key, points] of Object.entries({ value: 1.47, low: -0.27, high: 3.2 }))
      expect(Math.abs(100 * pooled[key] - points)).toBeLessThan(0.015);
  });

  test("leaves out a problem that any run could not judge", () => {
    const found = contrastOf(names, runs([0, 0, Number.NaN], [0, 1, 0]), runs([1, 0, 1], [0, 1, 1]));
    expect([found.pooled.pairs, found.value]).toEqual([4, 0.25]);
  });

  test("of arms that agree everywhere still states a floor and a margin", () => {
    const same = runs(...range(3).map(() => range(100).map((row) => row % 2)));
    expect(contrastOf(names, same, same).detectable).toBeGreaterThan(0.03);
    // Clopper and Pearson's upper bound for 0 in 100.
    expect(contrastOf(names, same, same).high).toBeCloseTo(1 - 0.025 ** (1 / 100), 2);
  });

  test("of shares stays within 100 points, however its two seeds disagree", () => {
    const found = contrastOf(names, runs([0, 0, 0], [0, 0, 0]), runs([1, 1, 0], [0, 0, 0]));
    expect(found).toMatchObject({ low: -1, high: 1, detectable: null });
  });

  test("of a diagnostic is Student's paired test across seeds", () => {
    // With differences of 1, 2 and 3, t = 2√3, and on two degrees of freedom p = 1 − t/√(2 + t²).
    const found = contrastOf({ ...names, endpoint: "train/kl" }, runs([5], [3], [1]), runs([6], [5], [4]));
    expect(found.p).toBeCloseTo(1 - Math.sqrt(12 / 14), 8);
    expect(found.pooled).toBeUndefined();
  });
});
