// Every method learns. test/slow/methods.test.ts kills and resumes each, and flips each reward.
import { beforeAll, describe, expect, test } from "vitest";
import { type TrainResult, train } from "../../src/api/train.js";
import { trainGuesser } from "../support/letters.js";
import { configOf, everyMethod, heldOutChange, online } from "../support/methods.js";

let guesser = "";
beforeAll(async () => {
  guesser = await trainGuesser();
});

describe.each(everyMethod())("%s", (name, own) => {
  let run: TrainResult;
  beforeAll(async () => {
    run = await train(configOf(guesser, own));
  });

  test("improves on held-out rows", () => {
    const comparison = heldOutChange(run);
    expect(comparison?.low).toBeGreaterThan(0.1);
    expect(comparison?.after).toBeGreaterThan(0.8);
  });

  // The methods without rewards are the scorers.
  if (own.rewards) return;
  test("teaches a policy as the model reward", async () => {
    // The verifier only measures: all that the policy learns from is the scorer.
    const learned = { use: "model", model: run.out, ...(name === "prm" && { credit: "process" }) };
    const rewards = [{ use: "exact", weight: 0 }, learned];
    const policy = await train(configOf(guesser, { ...online, steps: 16, rewards }));
    expect(heldOutChange(policy)?.low).toBeGreaterThan(0.1);
  });
});
