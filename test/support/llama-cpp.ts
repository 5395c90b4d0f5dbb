// Runs a model's GGUF export in llama.cpp, beside the model itself.
import { join } from "node:path";
import { expect } from "vitest";
import { startLlamaServer } from "../../peers/llama-cpp.js";
import { range } from "../../src/base/arrays.js";
import { exportModel } from "../../src/index.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { scratch } from "./cli.js";

export async function withBoth(run, dtype, body) {
  const { out } = await exportModel({ run, format: "gguf", dtype, out: join(scratch(), "model.gguf") });
  const server = await startLlamaServer(out, ["--jinja", "--parallel", "1", "--ctx-size", "512"]);
  const policy = await openPolicy({ model: run });
  try {
    await body(server, policy);
  } finally {
    await server.close();
    await policy.model.close();
  }
}

/** Follows our greedy answer, and asks llama.cpp for its distribution at each step. */
export async function expectSameChoices(server, { model, textFormat }, tolerance) {
  const ids = textFormat.tokenizer.encode(
    "The cat's 12 hats and the dog's 1234 bones: it's what I'LL say. 12 + 34 =",
  );
  const request = { prompts: [{ ids, seeds: [0] }], maxTokens: 12, temperature: 0, eosIds: [] };
  const [[ours]] = await model.sample(request);
  for (const step of range(ours.ids.length)) {
    const prompt = [...ids, ...ours.ids.slice(0, step)];
    // Forcing a letter keeps the server from holding back a token that is half a character.
    const logit_bias = [[textFormat.tokenizer.encode("a")[0], 100]];
    const reply = await server.post("/completion", {
      prompt,
      n_predict: 1,
      n_probs: 8,
      temperature: 0,
      logit_bias,
    });
    const top = reply.completion_probabilities[0].top_logprobs;
    const theirs = top.find(({ id }) => id === ours.ids[step]);
    expect(Math.abs(theirs.logprob - ours.logp[step])).toBeLessThan(tolerance);
    expect(top[0].logprob - theirs.logprob).toBeLessThan(tolerance);
  }
}
