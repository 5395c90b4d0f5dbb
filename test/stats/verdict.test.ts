import { describe, expect, test } from "vitest";
import { mean, range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { fisherTail } from "../../src/stats/distributions.js";
import { gainInPassAt1, gainOutOfReach, noveltyOf } from "../../src/stats/novelty.js";
import { compareProblems } from "../../src/stats/problems.js";
import { voteConfidence } from "../../src/stats/vote.js";

/** One row for each problem: `gained` go from wrong to right, `lost` the other way, and the rest stay wrong. */
function changed(gained, lost, pairs) {
  return range(pairs).map((index) => ({
    problem: String(index),
    before: index >= gained && index < gained + lost,
    after: index < gained,
  }));
}

test("five gained and none lost is unclear, and six is a gain", () => {
  expect(compareProblems(changed(5, 0, 300))).toMatchObject({
    verdict: "unclear",
    p: expect.closeTo(0.0625),
  });
  expect(compareProblems(changed(6, 0, 300)).verdict).toBe("improved");
  expect(compareProblems(changed(0, 6, 300)).verdict).toBe("worse");
});

test("the interval excludes zero exactly when the test is significant", () => {
  for (const gained of range(25))
    for (const lost of range(25))
      for (const spare of [1, 300]) {
        const { low, high, p, value } = compareProblems(changed(gained, lost, gained + lost + spare));
        expect(low > 0 || high < 0, `${gained} and ${lost}`).toBe(p < 0.05);
        expect(low <= value && value <= high).toBe(true);
      }
});

test("a problem counts once, however many rows repeat it", () => {
  const rows = changed(1, 0, 3).flatMap((row) => range(100).map(() => row));
  expect(compareProblems(rows)).toMatchObject({ pairs: 3, gained: 1, p: 1, verdict: "unclear" });
});

test("problems that were trained on are left out, until fewer than five remain", () => {
  const spoiling = (count) => changed(20, 0, 20).map((row, index) => ({ ...row, trainedOn: index < count }));
  expect(compareProblems(spoiling(10))).toMatchObject({ pairs: 10, trainedOn: 10, verdict: "improved" });
  expect(compareProblems(spoiling(15))).toMatchObject({ pairs: 5, verdict: "unclear" });
  expect(compareProblems(spoiling(16))).toMatchObject({
    verdict: "invalid",
    reason: expect.stringMatching(/16 of these 20/),
  });
});

test.each([
  { problems: 3, rows: 100, shared: 1 },
  { problems: 4, rows: 2, shared: 0 },
  { problems: 8, rows: 3, shared: 0.5 },
  { problems: 12, rows: 10, shared: 0.9 },
  { problems: 40, rows: 4, shared: 0.5 },
  { problems: 60, rows: 1, shared: 0 },
])("with no true change, at most 5% of verdicts claim one: %j", ({ problems, rows, shared }) => {
  const random = new Random("no change", problems);
  const trials = 1000;
  const claims = range(trials).map(() => {
    const table = range(problems).flatMap((problem) => {
      const rate = random.uniform();
      // With probability `shared`, a row has its problem's luck and none of its own.
      const side = (luck) => (random.uniform() < shared ? luck : random.uniform()) < rate;
      const [before, after] = [random.uniform(), random.uniform()];
      return range(rows).map(() => ({ problem: String(problem), before: side(before), after: side(after) }));
    });
    return Number(compareProblems(table).verdict !== "unclear");
  });
  expect(mean(claims)).toBeLessThan(0.05 + 2 * Math.sqrt((0.05 * 0.95) / trials));
});

describe("sharpened or new, on 80 problems", () => {
  /** How often each answer comes. The base gets `samples` tries of each problem, and then more until it succeeds. */
  function answers(baseRate, modelRate, samples, tries) {
    const random = new Random("novelty", samples, tries);
    const trials = 100;
    const shares = { sharpened: 0, new: 0, both: 0, unclear: 0, covered: 0 };
    const truth = mean(range(80).map((index) => (baseRate(index) < 0.01 ? modelRate - baseRate(index) : 0)));
    for (const _ of range(trials)) {
      const rows = range(80).map((index) => {
        const draws = range(samples).map(() => random.uniform() < baseRate(index));
        const further =
          samples + Math.ceil(Math.log(1 - random.uniform()) / Math.log(1 - baseRate(index) - 1e-15));
        const firstSuccess =
          draws.indexOf(true) + 1 || (further <= tries ? further : Number.POSITIVE_INFINITY);
        const after = mean(range(samples).map(() => Number(random.uniform() < modelRate)));
        return { before: mean(draws.map(Number)), after, firstSuccess };
      });
      const part = gainOutOfReach(rows, tries);
      shares[noveltyOf(gainInPassAt1(rows), part)] += 1 / trials;
      shares.covered += Number(part.low <= truth && truth <= part.high) / trials;
    }
    return shares;
  }

  test.each([4, 8, 16, 64, 256])(
    "a base that solves each 6% of the time was sharpened, from %i samples",
    (samples) => {
      for (const tries of new Set([samples, 256])) {
        const shares = answers(() => 0.06, 0.75, samples, tries);
        expect(shares.new + shares.both).toBeLessThanOrEqual(0.05);
        expect(shares.covered).toBeGreaterThanOrEqual(0.95);
        if (tries === 256) expect(shares.sharpened).toBeGreaterThan(0.9);
      }
    },
  );

  test.each([4, 16])("what the base can never solve is new, from %i samples", (samples) => {
    const shares = answers((index) => (index % 2) * 0.75, 0.75, samples, 256);
    expect(shares.new).toBeGreaterThanOrEqual(0.8);
    expect(shares.covered).toBeGreaterThanOrEqual(0.95);
  });

  test("a gain on problems of each kind is both", () => {
    expect(answers((index) => (index % 3 === 0 ? 0 : 0.1), 0.75, 16, 256).both).toBeGreaterThanOrEqual(0.8);
  });

  test("a base just within reach, or just out of it, is not called the other", () => {
    const within = answers(() => 0.011, 0.75, 8, 256);
    expect(within.new + within.both).toBeLessThanOrEqual(0.05);
    expect(answers(() => 0.009, 0.75, 8, 256).sharpened).toBeLessThanOrEqual(0.05);
  });
});

test("a tied vote is right by the share of its winners that are", () => {
  const ballots = [..."abab"].map((answer) => ({ answer, correct: answer === "b" }));
  expect(voteConfidence(ballots)).toEqual({ confidence: 0.5, correct: 0.5 });
});

test("Fisher's test gives the chance of the lady's tea", () => {
  expect(fisherTail({ successes: 4, trials: 4 }, { successes: 0, trials: 4 })).toBeCloseTo(1 / 70, 10);
  expect(fisherTail({ successes: 3, trials: 4 }, { successes: 1, trials: 4 })).toBeCloseTo(17 / 70, 10);
});
