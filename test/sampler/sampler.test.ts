import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { Pass } from "../../src/model/pass.js";
import { Sampler } from "../../src/sampler/sampler.js";
import * as ops from "../../src/tensor/ops.js";
import { logitsOf, withNetwork } from "../support/agreement.js";
import { backends, fixtureModel, forbidLeaks, largestGap } from "../support/engine.js";

forbidLeaks();

const shared = range(70).map((place) => 5 + ((place * 37) % 250));
const prompts = [[...shared, 9], [...shared, 11, 12, 13], [...shared, 9], shared].map((ids, prompt) => ({
  ids,
  seeds: range(5).map((sample) => 10 * prompt + sample),
}));
// A tenth of the vocabulary ends a completion, so rows end at different times.
const request = { prompts, maxTokens: 20, temperature: 1.7, eosIds: range(30).map((id) => 10 * id) };

function sample(network, changes = {}, job = {}) {
  const sampler = new Sampler(network, changes);
  const groups = [];
  const onGroup = (prompt, samples) => groups.push([prompt, samples]);
  sampler.add({ request: { ...request, ...changes }, onGroup, onEnd() {}, ...job });
  while (sampler.busy) sampler.step();
  return groups.sort((a, b) => a[0] - b[0]).map(([, samples]) => samples);
}

const idsOf = (groups) => groups.map((samples) => samples.map(({ ids }) => ids));

describe.each(Object.keys(backends))("%s", (name) => {
  test.each(["llama3", "qwen3", "gpt2"])(
    "%s: the sampler's log-probs are the trainer's, at any temperature",
    (family) => {
      withNetwork(
        { folder: fixtureModel(family), adapter: fixtureModel(family, "adapter") },
        backends[name](),
        (network) => {
          const samples = sample(network).flatMap((group, index) =>
            group.map((one) => ({ ...one, prompt: prompts[index].ids })),
          );
          const sequences = samples.map(({ prompt, ids }) => ({ prompt, completion: ids }));
          const pass = new Pass(network, sequences, { read: "tokens", temperature: request.temperature });
          pass.free();
          samples.forEach(({ logp, entropy }, index) => {
            expect(largestGap(logp, pass.outputs[index].logp)).toBeLessThan(1e-3);
            expect(largestGap(entropy, pass.outputs[index].entropy)).toBeLessThan(1e-3);
          });
        },
      );
    },
  );

  test("completions do not depend on how many run at once", () => {
    const backend = backends[name]();
    const budgets = [{}, { rows: 4 }, { cacheBytes: 1 }];
    const [roomy, ...tight] = budgets.map((budget, index) =>
      withNetwork(
        { folder: fixtureModel("llama") },
        { ...backend, name: String(index), budget: { ...backend.budget, ...budget } },
        (network) => idsOf(sample(network)),
      ),
    );
    for (const ids of tight) expect(ids).toEqual(roomy);
  });
});

const withLlama = (body) => withNetwork({ folder: fixtureModel("llama") }, backends.plain(), body);

test("every EOS id ends a completion, and is kept as its last token", () => {
  const samples = withLlama((network) => sample(network).flat());
  for (const { ids, truncated } of samples) {
    expect(ids.findIndex((id) => request.eosIds.includes(id))).toBe(truncated ? -1 : ids.length - 1);
    if (truncated) expect(ids).toHaveLength(20);
  }
  expect(new Set(samples.filter((one) => !one.truncated).map(({ ids }) => ids.at(-1))).size).toBeGreaterThan(
    2,
  );
});

test("temperature 0 takes the likeliest token each time", () => {
  withLlama((network) => {
    const [[{ ids }]] = sample(network, {
      prompts: [{ ids: [7], seeds: [0] }],
      temperature: 0,
      eosIds: [],
      maxTokens: 6,
    });
    ids.forEach((id, place) => {
      const logits = logitsOf(network, [7, ...ids.slice(0, place)]);
      expect(id).toBe(logits.indexOf(Math.max(...logits)));
    });
  });
});

test("tokens are drawn as often as the model says", () => {
  withLlama((network) => {
    const [samples] = sample(network, {
      prompts: [{ ids: [7, 8], seeds: range(4000) }],
      temperature: 0.5,
      maxTokens: 1,
    });
    const likeliest = samples.reduce((best, one) => (one.logp[0] > best.logp[0] ? one : best));
    const chance = Math.exp(likeliest.logp[0]);
    const share = samples.filter(({ ids }) => ids[0] === likeliest.ids[0]).length / 4000;
    expect(Math.abs(share - chance)).toBeLessThan(4 * Math.sqrt((chance * (1 - chance)) / 4000));
  });
});

test.each([{ topK: 1 }, { topK: 40 }, { topP: 0.9 }, { topK: 999, topP: 0.5 }])(
  "%j draws the same tokens on every backend, and on the host",
  (cut) => {
    const one = { prompts: [{ ids: [7, 8], seeds: range(200) }], temperature: 0.8, maxTokens: 1, ...cut };
    const onHost = withLlama((network) => idsOf(sample(network, { ...one, penalties: {} })));
    for (const backend of Object.values(backends))
      withNetwork({ folder: fixtureModel("llama") }, backend(), (network) =>
        expect(idsOf(sample(network, one))).toEqual(onHost),
      );
  },
);

test.each([{ topK: 3 }, { topP: 0.4 }, { topK: 9, topP: 0.5 }])(
  "%j draws only from the likeliest tokens",
  (cut) => {
    withLlama((network) => {
      const one = { prompts: [{ ids: [7, 8], seeds: range(400) }], temperature: 1, maxTokens: 1 };
      const [samples] = sample(network, { ...one, ...cut, alternatives: 2 });
      const weights = [...logitsOf(network, [7, 8])]
        .map((logit, id) => ({ id, weight: Math.exp(logit) }))
        .sort((a, b) => b.weight - a.weight);
      const top = weights.slice(0, cut.topK);
      const massOf = (some) => some.reduce((mass, { weight }) => mass + weight, 0);
      const allowed = top.filter((_, rank) => massOf(top.slice(0, rank)) < (cut.topP ?? 1) * massOf(top));
      expect(new Set(samples.map(({ ids }) => ids[0]))).toEqual(new Set(allowed.map(({ id }) => id)));
      expect(samples[0].alternatives[0].map(({ id }) => id)).toEqual([weights[0].id, weights[1].id]);
      expect(samples[0].alternatives[0][0].logp).toBeCloseTo(
        Math.log(weights[0].weight / massOf(weights)),
        4,
      );
    });
  },
);

test("the 8-bit sampler is close to the trainer, and follows an update of every weight", () => {
  withNetwork(
    { folder: fixtureModel("llama"), train: { lora: false, seed: 0 } },
    Object.values(backends)[1](),
    (network) => {
      const gap = () => {
        const [samples] = sample(network, { prompts: prompts.slice(0, 1), int8: true });
        const sequences = samples.map(({ ids }) => ({ prompt: prompts[0].ids, completion: ids }));
        const pass = new Pass(network, sequences, { read: "tokens", temperature: request.temperature });
        pass.free();
        return Math.max(...samples.map(({ logp }, index) => largestGap(logp, pass.outputs[index].logp)));
      };
      expect(gap()).toBeGreaterThan(1e-4);
      expect(gap()).toBeLessThan(0.3);
      ops.scaleAllInto([network.weights.head.weight], -1);
      network.parametersChanged();
      expect(gap()).toBeLessThan(0.3);
    },
  );
});

test("a stop string ends a completion without marking it truncated", () => {
  const watchForStop = () => {
    let seen = 0;
    return () => ++seen === 3;
  };
  const samples = withLlama((network) => sample(network, { eosIds: [] }, { watchForStop }).flat());
  expect(samples.map(({ ids, truncated }) => [ids.length, truncated])).toEqual(Array(20).fill([3, false]));
});

test("the model's last position truncates, and a longer prompt is refused", () => {
  withNetwork({ folder: fixtureModel("gpt2") }, backends.plain(), (network) => {
    const { maxPositions } = network.weights.architecture;
    const of = (length) => ({ prompts: [{ ids: Array(length).fill(7), seeds: [0] }], eosIds: [] });
    expect(sample(network, of(maxPositions - 2))[0][0]).toMatchObject({
      ids: { length: 2 },
      truncated: true,
    });
    expect(() => sample(network, of(maxPositions))).toThrow(/over this model's limit/);
  });
});

test("cancelling one request leaves another's completions as they would have been", () => {
  withLlama((network) => {
    const sampler = new Sampler(network);
    const doomed = { request: { ...request, eosIds: [] }, onEnd: () => expect.unreachable() };
    const groups = [];
    sampler.add(doomed);
    sampler.step();
    sampler.add({
      request,
      onGroup: (prompt, samples) => Object.assign(groups, { [prompt]: samples }),
      onEnd() {},
    });
    sampler.step();
    sampler.cancel(doomed);
    while (sampler.busy) sampler.step();
    expect(idsOf(groups)).toEqual(idsOf(sample(network)));
  });
});

describe.each(Object.keys(backends).slice(0, 2))("sessions on %s", (name) => {
  const withSampler = (use, budget = {}) => {
    const backend = backends[name]();
    const limited = { ...backend, budget: { ...backend.budget, ...budget } };
    withNetwork({ folder: fixtureModel("llama3") }, limited, (network) => {
      const sampler = new Sampler(network);
      use(sampler, network);
      sampler.releaseSessions();
    });
  };
  const run = (sampler, asked) => {
    const groups = [];
    const onGroup = (prompt, samples) => (groups[prompt] = samples);
    sampler.add({ request: { ...request, maxTokens: 12, prompts: asked }, onGroup, onEnd() {} });
    while (sampler.busy) sampler.step();
    return groups.flat();
  };
  /** Six conversations of eight turns. Checks each reply against the trainer, and returns their final lengths. */
  const converse = (sampler, network) => {
    const names = range(6).map(String);
    let contexts = names.map(() => shared.slice(0, 10));
    for (const turn of range(8)) {
      const asked = contexts.map((ids, index) => ({
        ids,
        seeds: [9 * turn + index],
        sessions: [names[index]],
      }));
      const replies = run(sampler, turn ? asked : [{ ids: contexts[0], seeds: range(6), sessions: names }]);
      const sequences = replies.map(({ ids }, index) => ({ prompt: contexts[index], completion: ids }));
      const pass = new Pass(network, sequences, { read: "tokens", temperature: request.temperature });
      pass.free();
      for (const [index, { logp }] of replies.entries())
        expect(largestGap(logp, pass.outputs[index].logp)).toBeLessThan(1e-3);
      contexts = contexts.map((ids, index) => [...ids, ...replies[index].ids, 7, 8 + turn]);
    }
    return contexts.reduce((total, ids) => total + ids.length, 0);
  };

  test("each token of a conversation runs once", () => {
    withSampler((sampler, network) => {
      const tokens = converse(sampler, network);
      expect(sampler.tokensRun).toBeLessThan(tokens);
    });
  });

  test("a cache with no room drops sessions, and the replies stay right", () => {
    withSampler(
      (sampler, network) => {
        const tokens = converse(sampler, network);
        expect(sampler.tokensRun).toBeGreaterThan(tokens);
      },
      { cacheBytes: 1 },
    );
  });

  test("requests that keep their opening run it once, and get the same replies", () => {
    withSampler((sampler) => {
      const replyTo = (ids, keepsOpening) => {
        const replies = [];
        const prompts = [{ ids, seeds: [1] }];
        const onGroup = (_, samples) => replies.push(...samples);
        const before = sampler.tokensRun;
        sampler.add({ request: { ...request, maxTokens: 1, prompts, keepsOpening }, onGroup, onEnd() {} });
        while (sampler.busy) sampler.step();
        return { logp: replies[0].logp[0], cost: sampler.tokensRun - before };
      };
      const asked = [[9, 9], [9, 9, 8], [7], [6, 5], [7, 4]].map((rest) => [...shared, ...rest]);
      const [plain, kept] = [false, true].map((keeps) => asked.map((ids) => replyTo(ids, keeps)));
      expect(kept.map(({ cost }) => cost)).toEqual([72, 73, 71, 2, 2]);
      expect(largestGap(...[kept, plain].map((replies) => replies.map(({ logp }) => logp)))).toBeLessThan(
        1e-4,
      );
    });
  });

  test("a prompt that departs from its session, or follows its release, starts afresh", () => {
    withSampler((sampler) => {
      const cost = (ids) => {
        const before = sampler.tokensRun;
        run(sampler, [{ ids, seeds: [1], sessions: ["a"], maxTokens: 1 }]);
        return sampler.tokensRun - before;
      };
      expect([cost([5, 6, 7]), cost([5, 6, 7, 8, 9]), cost([5, 6, 7, 8, 1, 2])]).toEqual([3, 2, 6]);
      sampler.releaseSessions(["a"]);
      expect(cost([5, 6, 7, 8, 1, 2, 3])).toBe(7);
    });
  });
});

describe("steering", () => {
  const steer = (changes, job) => {
    let samples = [];
    withNetwork({ folder: fixtureModel("llama3") }, Object.values(backends)[0](), (network) => {
      samples = sample(network, { prompts: prompts.slice(0, 1), eosIds: [], ...changes }, job)[0];
      const sequences = samples.map(({ ids }) => ({ prompt: prompts[0].ids, completion: ids }));
      const pass = new Pass(network, sequences, { read: "tokens", temperature: request.temperature });
      pass.free();
      for (const [index, { logp }] of samples.entries())
        expect(largestGap(logp, pass.outputs[index].logp)).toBeLessThan(1e-3);
    });
    return samples;
  };

  test("penalties change the draws, and not the log-probs", () => {
    expect(idsOf([steer({ penalties: {} })])).toEqual(idsOf([steer({})]));
    for (const { ids } of steer({ penalties: { logitBias: { 7: 100 } } }))
      expect(new Set(ids)).toEqual(new Set([7]));
    const sevens = (penalties) =>
      steer({ penalties: { logitBias: { 7: 250 }, ...penalties } })[0].ids.filter((id) => id === 7).length;
    expect([sevens({ presence: 100 }), sevens({ presence: 500 }), sevens({ frequency: 100 })]).toEqual([
      20, 1, 3,
    ]);
  });

  test("a filter holds each completion to its tokens, and marks those that it forced", () => {
    let open = 0;
    const startFilter = () => {
      let drawn = 0;
      open++;
      return {
        mask: (logits) => drawn < 2 && logits.fill(-Infinity, 0, 40).fill(-Infinity, 42),
        accept: () => drawn++,
        free: () => open--,
      };
    };
    for (const { ids, forced } of steer({ topK: 5 }, { startFilter })) {
      expect([40, 41]).toEqual(expect.arrayContaining(ids.slice(0, 2)));
      expect(forced).toEqual(range(20).map((place) => place < 2));
    }
    expect(open).toBe(0);
  });
});
