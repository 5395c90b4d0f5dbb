import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { calibration, confidenceTemperature, fitTemperature } from "../../src/stats/calibration.js";
import { contrast, smallestDetectableEffect } from "../../src/stats/contrast.js";
import { studentCritical, studentTail } from "../../src/stats/distributions.js";
import { meanInterval, shareInterval, wilsonInterval } from "../../src/stats/intervals.js";
import { exactMcNemar, holm, pairedDifference } from "../../src/stats/paired.js";
import { passAtK } from "../../src/stats/selection.js";

const scipy = readJson(packagePath("test/fixtures/stats.json"));
const near = (value) => expect.closeTo(value, 7);

test("Student's t, central and not, agrees with SciPy", () => {
  for (const [t, degrees, p] of scipy.tails) expect(studentTail(t, degrees) / p).toEqual(near(1));
  for (const [degrees, t] of scipy.criticals) expect(studentCritical(degrees)).toEqual(near(t));
  for (const [degrees, shift] of scipy.detectable)
    expect(smallestDetectableEffect(2, degrees)).toBeCloseTo(2 * shift, 5);
});

test("Wilson, McNemar and Holm agree with statsmodels", () => {
  for (const [right, trials, low, high] of scipy.wilson) {
    const expected = { value: near(right / trials), low: near(low), high: near(high) };
    expect(wilsonInterval(right, trials)).toEqual(expected);
    expect(shareInterval(range(trials).map((index) => Number(index < right)))).toEqual(expected);
  }
  for (const [gained, lost, p] of scipy.mcnemar) expect(exactMcNemar(gained, lost) / p).toEqual(near(1));
  expect(holm(scipy.holm.given)).toEqual(scipy.holm.adjusted.map(near));
});

test("pass@k is the hypergeometric tail", () => {
  for (const [samples, correct, k, chance] of scipy.passAtK)
    expect(passAtK({ samples, correct }, k)).toEqual(near(chance));
});

test("real scores get the paired t-test", () => {
  const { before, after, p, interval } = scipy.paired;
  expect(pairedDifference(before, after)).toMatchObject({
    test: "t",
    p: near(p),
    low: near(interval[0]),
    high: near(interval[1]),
  });
});

test("a contrast agrees with a two-way analysis of variance", () => {
  const { changes, value, half, p } = scipy.contrast;
  const result = contrast([changes[0].map(() => 0)], changes);
  expect(result).toMatchObject({
    value: near(value),
    low: near(value - half),
    high: near(value + half),
    p: near(p),
  });
  expect(result.detectable).toBeGreaterThan(half);
});

test("calibration agrees with SciPy", () => {
  const { confidence, correct, ece, brier, temperature } = scipy.calibration;
  const predictions = confidence.map((value, index) => ({ confidence: value, correct: correct[index] }));
  expect(calibration(predictions)).toMatchObject({ ece: near(ece), brier: { value: near(brier) } });
  expect(confidenceTemperature(predictions)).toBeCloseTo(temperature, 4);
  expect(fitTemperature(() => 3)).toEqual(near(1));
  const edges = calibration([0, 0.1 + 0.2, 0.3, 1].map((value) => ({ confidence: value, correct: true })));
  expect(edges.reliability.map(({ to, count }) => [to, count])).toEqual([
    [0.1, 1],
    [0.3, 2],
    [1, 1],
  ]);
});

test("the published check of Bei et al.: +1.47 points, [−0.27, +3.20], p = 0.115", () => {
  const before = range(1500).map((index) => Number(index < 78 || index >= 900));
  const after = range(1500).map((index) => Number((index >= 78 && index < 178) || index >= 900));
  const { value, low, high, p, gained, lost } = pairedDifference(before, after);
  expect([gained, lost, (100 * value).toFixed(2), p.toFixed(3)]).toEqual([100, 78, "1.47", "0.115"]);
  expect(Math.abs(100 * low + 0.27)).toBeLessThan(0.01);
  expect(Math.abs(100 * high - 3.2)).toBeLessThan(0.01);
});

test("too little data claims nothing", () => {
  const unbounded = { low: Number.NEGATIVE_INFINITY, high: Number.POSITIVE_INFINITY };
  expect(meanInterval([0.4])).toEqual({ value: 0.4, ...unbounded });
  expect(contrast([[0, 0, 0]], [[1, 1, 1]])).toMatchObject({ value: 1, p: 1, ...unbounded });
  expect(shareInterval([])).toMatchObject({ low: 0, high: 1 });
  const unchanged = pairedDifference([1, 0, 1], [1, 0, 1]);
  expect(unchanged).toMatchObject({ value: 0, p: 1 });
  expect(unchanged.high).toBeGreaterThan(0.3);
  expect(() => pairedDifference([1], [1, 0])).toThrow(RangeError);
  expect(() => contrast([[1], [0]], [[1], [0], [1]])).toThrow(RangeError);
});
