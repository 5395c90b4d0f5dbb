import { describe, expect, test } from "vitest";
import { mean, range, sum } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { contrast } from "../../src/stats/contrast.js";
import { meanInterval, shareInterval, wilsonInterval } from "../../src/stats/intervals.js";
import { pairedDifference } from "../../src/stats/paired.js";
import { passAtK } from "../../src/stats/selection.js";

const coins = (random, count, chance) => range(count).map(() => Number(random.uniform() < chance));
const covers = ({ low, high }, truth) => Number(low <= truth && truth <= high);

/** Problems whose chance of being right is 0.3 before, and `shift` more after, with most results unchanged. */
function pairs(random, count, shift) {
  const before = coins(random, count, 0.3);
  return [
    before,
    before.map((right) =>
      right ? Number(random.uniform() > 0.14) : Number(random.uniform() < 0.06 + shift / 0.7),
    ),
  ];
}

/** A problem's success rate is a uniform number squared, so pass@1 is 1/3 and pass@4 is 187/315. */
function passRates(random, problems, k) {
  return range(problems).map(() =>
    passAtK({ samples: 8, correct: sum(coins(random, 8, random.uniform() ** 2)) }, k),
  );
}

test.each([
  ["Wilson at 0.5", 0.5, (random) => wilsonInterval(sum(coins(random, 100, 0.5)), 100)],
  ["Wilson at 0.05", 0.05, (random) => wilsonInterval(sum(coins(random, 150, 0.05)), 150)],
  ["a mean of 5", 1, (random) => meanInterval(range(5).map(() => 1 + random.normal()))],
  ["pass@1", 1 / 3, (random) => shareInterval(passRates(random, 30, 1))],
  ["pass@4", 187 / 315, (random) => shareInterval(passRates(random, 30, 4))],
  ["no change in 200 pairs", 0, (random) => pairedDifference(...pairs(random, 200, 0))],
  ["a gain in 60 pairs", 0.15, (random) => pairedDifference(...pairs(random, 60, 0.15))],
])("the interval for %s covers about 95 times in 100", (name, truth, estimate) => {
  const coverage = mean(range(2000).map((trial) => covers(estimate(new Random(name, trial)), truth)));
  expect(coverage).toBeGreaterThanOrEqual(0.93);
  // An interval for pairs excludes zero only where the exact test does, and that test errs on the safe side.
  expect(coverage).toBeLessThanOrEqual(name.includes("no change") ? 0.98 : 0.97);
});

describe("studies of 3 seeds", () => {
  const simulate = ({ trials, problems, spread, effect }) =>
    range(trials).map((trial) => {
      const random = new Random("study", spread, effect, trial);
      const rates = range(problems).map(() => 0.2 + 0.5 * random.uniform());
      const arm = (shift) =>
        range(3).map(() => {
          const luck = spread * random.normal();
          return rates.map((rate) => Number(random.uniform() < rate + shift + luck));
        });
      return contrast(arm(0), arm(effect));
    });
  const claims = (results) => mean(results.map(({ p }) => Number(p < 0.05)));

  test.each([0, 0.02, 0.06])(
    "of identical arms, at a seed spread of %d, claim an effect at most 5 times in 100",
    (spread) => {
      const results = simulate({ trials: 400, problems: 100, spread, effect: 0 });
      expect(claims(results)).toBeLessThanOrEqual(0.05);
      expect(results.every((result) => result.p < 0.05 === !covers(result, 0))).toBe(true);
      if (spread > 0.05) expect(claims(results.map(({ pooled }) => pooled))).toBeGreaterThan(0.15);
    },
  );

  test("find an effect of the stated floor about four times in five", () => {
    const design = { trials: 200, problems: 100, spread: 0.02 };
    const floor = Math.sqrt(
      mean(simulate({ ...design, effect: 0 }).map(({ detectable }) => detectable ** 2)),
    );
    expect(Math.abs(claims(simulate({ ...design, effect: floor })) - 0.8)).toBeLessThan(0.1);
  });
});
