// What every family must show, given a folder that peers/family_reference.py wrote.
import { describe, expect, test } from "vitest";
import { mean, range } from "../../src/base/arrays.js";
import { Pass } from "../../src/model/pass.js";
import { Sampler } from "../../src/sampler/sampler.js";
import { plainBackend } from "../../src/tensor/plain.js";
import { expectGradients, expectLogits, loadReference, logitsOf, withNetwork } from "./agreement.js";
import { backends, device, largestGap, relativeGap } from "./engine.js";

const temperature = 1.3;

/** Two groups of conversations of three turns. Returns each reply's largest gap between sampler and trainer. */
function converse(network, opening, { int8 = false, expectReuse = false } = {}) {
  const sampler = new Sampler(network, { int8 });
  const names = range(6).map(String);
  let contexts = names.map((_, index) => [...opening, 9 + Math.floor(index / 3), 7]);
  const sequences = [];
  const logps = [];
  for (const turn of range(3)) {
    const prompts =
      turn === 0
        ? [0, 3].map((first) => ({
            ids: contexts[first],
            seeds: [first, first + 1, first + 2],
            sessions: names.slice(first, first + 3),
          }))
        : contexts.map((ids, index) => ({ ids, seeds: [9 * turn + index], sessions: [names[index]] }));
    const groups = [];
    // A fifth of the vocabulary ends a reply, so that some end at their first token.
    const request = { prompts, maxTokens: 9, temperature, eosIds: range(55).map((id) => 5 * id) };
    sampler.add({ request, onGroup: (prompt, samples) => (groups[prompt] = samples), onEnd() {} });
    while (sampler.busy) sampler.step();
    const replies = groups.flat();
    sequences.push(...replies.map(({ ids }, index) => ({ prompt: contexts[index], completion: ids })));
    logps.push(...replies.map(({ logp }) => logp));
    contexts = contexts.map((ids, index) => [...ids, ...replies[index].ids, ...range(index).map(() => 8)]);
  }
  sampler.releaseSessions();
  if (expectReuse) expect(sampler.tokensRun).toBeLessThan(contexts.flat().length - 5 * opening.length);
  const pass = new Pass(network, sequences, { read: "tokens", temperature });
  pass.free();
  return logps.map((logp, index) => largestGap(logp, pass.outputs[index].logp));
}

export function checkFamily(folder) {
  const [plain, fused] = Object.keys(backends);
  const adapted = { folder, adapter: `${folder}/adapter` };

  describe.each([plain, fused])("%s", (name) => {
    test("logits", () => expectLogits(folder, loadReference(folder), backends[name]()));

    test.each([
      ["lora", false],
      ["lora", true],
      ["full", false],
      ["full", true],
    ])("%s gradients over a tree of calls, recomputing: %s", (kind, recompute) =>
      expectGradients(folder, loadReference(folder), backends[name](), kind, { recompute }),
    );

    test.each([{}, { rows: 4, cacheBytes: 1 }])(
      "the sampler has the trainer's log-probs, within %j",
      (limits) => {
        const backend = backends[name]();
        withNetwork(adapted, { ...backend, budget: { ...backend.budget, ...limits } }, (network) => {
          const gaps = converse(network, loadReference(folder).prompt, { expectReuse: !limits.rows });
          expect(Math.max(...gaps)).toBeLessThan(1e-3);
        });
      },
    );
  });

  test("the sampler has the trainer's log-probs in a paged cache", () => {
    withNetwork(adapted, { ...backends[plain](), pagesKeys: true }, (network) => {
      const gaps = converse(network, loadReference(folder).prompt, { expectReuse: true });
      expect(Math.max(...gaps)).toBeLessThan(1e-3);
    });
  });

  test("4-bit weights give the same logits on both backends, and 8-bit sampling stays close", () => {
    const { prompt } = loadReference(folder);
    const logits = (name, storage) =>
      withNetwork({ ...adapted, storage }, backends[name](), (network) => logitsOf(network, prompt));
    expect(largestGap(logits(fused, "nf4"), logits(plain, "nf4"))).toBeLessThan(1e-3);
    expect(largestGap(logits(fused, "nf4"), logits(fused, undefined))).toBeGreaterThan(1e-3);
    withNetwork(adapted, backends[fused](), (network) =>
      expect(mean(converse(network, prompt, { int8: true }))).toBeLessThan(0.3),
    );
  });

  test("in bf16, to that type's precision", () => {
    const reference = loadReference(folder);
    withNetwork({ folder }, plainBackend(device, "bf16"), (network) => {
      const logits = logitsOf(network, [...reference.prompt, ...reference.completions[0]], 4);
      expect(relativeGap(logits, reference.read("logits"))).toBeLessThan(0.2);
      expect(mean(converse(network, reference.prompt))).toBeLessThan(0.3);
    });
  });
}
