import { describe, expect, test } from "vitest";
import { plainBackend } from "../../src/tensor/plain.js";
import { expectGradients, expectLogits, loadReference, logitsOf, withNetwork } from "../support/agreement.js";
import { backends, device, fixtureModel, forbidLeaks, relativeGap } from "../support/engine.js";
import { checkFamily } from "../support/family-checks.js";

forbidLeaks();

describe.each(["llama", "llama3", "qwen2", "qwen3", "gpt2"])("%s agrees with transformers", (family) => {
  const folder = fixtureModel(family);
  const reference = loadReference(folder);

  describe.each(Object.keys(backends))("%s", (name) => {
    test("logits", () => expectLogits(folder, reference, backends[name]()));
    test.each(["lora", "full"])("%s gradients", (kind) =>
      expectGradients(folder, reference, backends[name](), kind),
    );
    test.each(["lora", "full"])("%s gradients with activation checkpointing", (kind) =>
      expectGradients(folder, reference, backends[name](), kind, { recompute: true }),
    );
  });

  test("in bf16, to that type's precision", () => {
    const ids = [...reference.prompt, ...reference.completions[0]];
    const logits = withNetwork({ folder }, plainBackend(device, "bf16"), (network) =>
      logitsOf(network, ids, 4),
    );
    expect(relativeGap(logits, reference.read("logits"))).toBeLessThan(0.1);
  });
});

// One for each kind of block. test/slow/families.test.ts has every family.
describe.each(["qwen3_5_text", "gemma4_text", "lfm2", "qwen3_moe"])("%s agrees with transformers", (family) =>
  checkFamily(fixtureModel(family)),
);
