import { expect, test } from "vitest";
import { grade, score } from "../../src/verify/index.js";
import { readRecords } from "../support/built-in.js";
import { publicData } from "../support/public-data.js";

test.each(readRecords(publicData("reported-faults/grading.jsonl")))("$reward: $kind", async (row) => {
  const { correct, reason } = await score(row.reward, row);
  expect(correct, reason).toBe(row.expected);
});

test("choice parts from MMLU-Pro's labels only where they are wrong, or the reply names several answers", async () => {
  const unexplained: number[] = [];
  const data = publicData("mmlu-pro-outputs/data.jsonl");
  for await (const { index, correct, reason, row } of grade({ data, rewards: ["choice"] })) {
    if (correct === row.verdict || reason.startsWith("several options")) continue;
    const ending = String(row.completion).slice(-60);
    // The publisher's script misses a letter in bold or in a box, and guesses when a reply gives none.
    const missed = correct && row.pred === null && new RegExp(`[(*{ ]${row.answer}[).*}]`).test(ending);
    const guessed = !correct && !/answer is/i.test(String(row.completion));
    if (!missed && !guessed) unexplained.push(index);
  }
  expect(unexplained.length, `rows ${unexplained}`).toBeLessThanOrEqual(3);
});
