import { expect, test } from "vitest";
import { describeStages } from "../../src/cli/stage-report.js";
import { summarise } from "../../src/pipeline/results.js";

const rows = (count, correct, reading) => Array.from({ length: count }, () => ({ correct, reading }));

function measured(answers, withReadings) {
  const correct = answers.map((one) => one.correct);
  const readings = withReadings ? answers.map(({ reading }) => reading) : undefined;
  return {
    perplexity: 1,
    sets: [{ set: "held-out", correct, reward: correct.map(Number), meanLength: 1, readings }],
  };
}

/** Of 40 problems, the base is cut off on 15 and wrong on 5. The last model solves them all. */
function closingWords(baseHasReadings) {
  const base = [
    ...rows(15, false, { truncated: true }),
    ...rows(5, false, { answer: "2" }),
    ...rows(20, true, { answer: "1" }),
  ];
  const measures = new Map([
    ["base", measured(base, baseHasReadings)],
    ["last", measured(rows(40, true, { answer: "1" }), true)],
  ]);
  const last = { name: "last", method: "sft", ...summarise("last", measures) };
  const comparisons = [{ set: "held-out", measure: "accuracy", ...last.heldOut[0].change }];
  return describeStages({ out: "run", finished: true, warnings: [], comparisons }, [last]);
}

test("a pipeline's gain comes with the share that is format", () => {
  expect(closingWords(true)).toMatch(/\+50\.0 points.*It improved\.\n {2}At most 75% of the gain is format/);
});

test("a base that was stored without its readings gives the gain alone", () => {
  expect(closingWords(false)).toContain("It improved.");
  expect(closingWords(false)).not.toContain("format");
});
