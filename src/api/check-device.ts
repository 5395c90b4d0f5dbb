// `rlvr setup --check`: does the engine compute the right thing on this machine? It needs no network.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { at, mean, range } from "../base/arrays.js";
import { withCleanUps } from "../base/clean-up.js";
import { messageOf } from "../base/errors.js";
import { Model } from "../engine/model.js";
import { findModel } from "../store/find-model.js";
import type { DeviceCheck } from "../tensor/self-check.js";
import { train } from "./train.js";

type Finding = Omit<DeviceCheck, "name">;

const model = "random:tiny";

function found(isRight: boolean, detail: string): Finding {
  return { result: isRight ? "passed" : "wrong", detail };
}

/** The prompt is longer than a page of the KV cache, so that completions share one. */
function samplingAgreesWithCpu(): Promise<Finding> {
  return withCleanUps(async (onClose) => {
    const files = await findModel(model, {});
    const sampler = await Model.open({ files });
    onClose(() => sampler.close());
    const judge = await Model.open({ files, device: "cpu", precision: "fp32" });
    onClose(() => judge.close());
    const ids = range(300).map((place) => (place * 37) % 250);
    const request = { prompts: [{ ids, seeds: range(4) }], maxTokens: 16, temperature: 1, eosIds: [] };
    const samples = (await sampler.sample(request)).flat();
    const sequences = samples.map((sample) => ({ prompt: ids, completion: sample.ids }));
    const expected = await judge.measure(sequences, { read: "tokens" });
    const gap = mean(
      samples.flatMap(({ logp }, row) =>
        logp.map((own, token) => Math.abs(own - at(at(expected, row).logp ?? [], token))),
      ),
    );
    return found(
      gap < (sampler.info.precision === "fp32" ? 1e-3 : 0.05),
      `log-probs differ by ${gap.toPrecision(2)} a token`,
    );
  });
}

/** The reward is the share of letters in a completion, which a random model learns in a few steps. */
function trainingLearns(): Promise<Finding> {
  return withCleanUps(async (onClose) => {
    const out = mkdtempSync(join(tmpdir(), "rlvr-check-"));
    onClose(() => rmSync(out, { recursive: true, force: true }));
    const rewards: number[] = [];
    await train({
      model,
      data: "task:arithmetic",
      rewards: [({ completion }) => (completion.match(/[a-z]/g) ?? []).length / 8],
      steps: 12,
      maxTokens: 8,
      learningRate: 0.01,
      evalEvery: 0,
      out,
      onStep: ({ reward }) => void rewards.push(reward ?? Number.NaN),
    });
    const [first, last] = [mean(rewards.slice(0, 2)), mean(rewards.slice(-2))];
    return found(
      last > first + 0.15,
      `in 12 steps the reward went from ${first.toFixed(2)} to ${last.toFixed(2)}`,
    );
  });
}

export async function checkEngine(): Promise<DeviceCheck[]> {
  const trials = {
    "sampling, against the CPU": samplingAgreesWithCpu,
    "a short training run": trainingLearns,
  };
  const checks: DeviceCheck[] = [];
  for (const [name, run] of Object.entries(trials))
    checks.push({ name, ...(await run().catch((error: unknown) => found(false, messageOf(error)))) });
  return checks;
}
