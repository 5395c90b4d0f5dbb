// "Sharpened or new?" from end to end, on two models whose abilities are known.
import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { evaluate } from "../../src/index.js";
import { newOut, questions } from "../evaluate/support.js";
import { mockEndpoint } from "../support/mock-endpoint.js";

test.each([
  ["sharpened", (_, seed) => new Random("base", seed).uniform() < 0.06],
  ["new", (number) => number % 2 === 0],
])("further samples of the baseline show that a gain is %s", async (novelty, baseSolves) => {
  const { url, requests } = await mockEndpoint(
    ({ question, body }) => {
      const number = Number(question.slice(1));
      return body.model === "trained" || baseSolves(number, body.seed) ? String(number) : "-1";
    },
    { models: ["base", "trained"] },
  );
  const sides = { endpoint: { url, model: "trained" }, baseline: { url, model: "base" } };
  const { comparison } = await evaluate({
    rewards: ["math"],
    ...sides,
    data: questions(60),
    samples: 4,
    ...newOut(),
  });
  expect(comparison.sampled.novelty).toBe(novelty);
  // A problem is not tried further once it is solved.
  expect(requests.length).toBeLessThan(0.6 * 60 * 256);
});
