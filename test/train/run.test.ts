import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mean, range } from "../../src/base/arrays.js";
import { Model } from "../../src/engine/model.js";
import { liveTensors } from "../../src/engine/start.js";
import { train } from "../../src/index.js";
import { fetchModel } from "../../src/model/source.js";
import { loadTextFormat } from "../../src/rollout/text-format.js";
import { RunReader } from "../../src/store/run-reader.js";
import { updateAt } from "../../src/train/schedule.js";
import { rlvr, scratch } from "../support/cli.js";
import { digitShare, project } from "../support/runs.js";

const data = range(30).map((index) => ({ prompt: `count ${index}`, answer: String(index), tag: { index } }));
const small = {
  model: "random:tiny",
  data,
  rewards: [digitShare],
  steps: 2,
  maxTokens: 8,
  learningRate: 0.01,
  evalEvery: 0,
};

async function run(changes) {
  return new RunReader((await train({ ...small, out: scratch(), ...changes })).out);
}

test.each(["grpo", "dr-grpo"])("%s raises the reward, and frees every tensor", async (algorithm) => {
  const before = await liveTensors();
  const counts = [];
  const onStep = async () => void counts.push(await liveTensors());
  const rewards = (await run({ algorithm, steps: 30, lora: false, onStep }))
    .metrics()
    .map(({ reward }) => reward);
  expect(mean(rewards.slice(0, 2))).toBeLessThan(0.2);
  expect(mean(rewards.slice(-3))).toBeGreaterThan(0.7);
  expect(new Set(counts).size).toBe(1);
  expect(await liveTensors()).toBe(before);
});

test("the CLI writes the run folder of the contract, and takes flags over the file", async () => {
  const cwd = project();
  writeFileSync(
    join(cwd, "typed.ts"),
    "export default async ({ truncated }: { truncated: boolean }) => !truncated;",
  );
  const flags = ["--steps", "3", "--algorithm", "grpo", "--set", "lora.rank=4", "--system", "007", "--json"];
  const rewards = ["--reward", "./digits.mjs", "--reward", "{use: ./typed.ts, weight: 0.5}"];
  const { code, stdout, stderr } = await rlvr(["train", "config.json", ...flags, ...rewards], { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/step 1\/3 +reward [\d.]+ +\d+ tokens\/s +\d+s left/);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({
    finished: true,
    steps: 3,
    comparisons: [{ set: "held-out", measure: "accuracy", pairs: 6 }],
  });

  const stored = new RunReader(result.out);
  expect(stored.manifest()).toMatchObject({
    format: 2,
    threads: 1,
    dataHash: expect.stringMatching(/^[0-9a-f]{64}$/),
    config: { system: "007", lora: { rank: 4, alpha: 8 }, algorithm: { use: "grpo", kl: { weight: 0.04 } } },
  });
  const names = [
    "reward",
    "kl",
    "entropy",
    "grad_norm",
    "step_time",
    "frac_reward_zero_std",
    "completions/mean_length",
  ];
  expect(stored.metrics().map(({ step }) => step)).toEqual([1, 2, 3]);
  for (const line of stored.metrics()) {
    for (const name of names) expect(line[name], name).toBeTypeOf("number");
    const rollouts = stored.rollouts(line.step);
    expect(rollouts).toHaveLength(32);
    expect(line.reward).toBeCloseTo(
      mean(rollouts.map(({ terms }) => terms.digits.score + 0.5 * terms.typed.score)),
      12,
    );
  }
  const adapter = JSON.parse(readFileSync(join(result.out, "adapter/adapter_config.json"), "utf8"));
  expect(adapter).toMatchObject({ peft_type: "LORA", r: 4, base_model_name_or_path: "random:tiny" });
});

test("a run started from an earlier one keeps its prompt and goes on from its weights", async () => {
  const first = await run({ system: "Digits.", stop: "zz", steps: 25, lora: { rank: 8 } });
  const second = await run({ model: first.folder, algorithm: "grpo" });
  expect(second.manifest().config).toMatchObject({ system: "Digits.", stop: "zz", lora: { rank: 8 } });
  expect(second.metrics()[0].reward).toBeGreaterThan(3 * first.metrics()[0].reward);
  expect(second.metrics()[0].kl).toBeLessThan(1e-8);
  await expect(run({ model: first.folder, lora: { rank: 2 } })).rejects.toThrow(/has rank 8/);
});

describe("faults are found before the model loads, and leave no folder", () => {
  test.each([
    [{ stepz: 3 }, /no such key: stepz.*steps/],
    [{ groupSize: 1 }, /groupSize/],
    [{ temperature: 0 }, /temperature/],
    [{ lora: { rank: -1 } }, /lora.rank/],
    [{ rewards: ["maths"] }, /no reward is named "maths"/],
    [{ rewards: ["./absent.ts"] }, /absent.ts: no such module/],
    [{ rewards: undefined }, /rewards: say how/],
    [{ data: "absent.jsonl" }, /absent.jsonl/],
    [{ data: [{ prompt: "a" }, { answer: "b" }] }, /data:2: the row has no prompt/],
    [{ promptTemplate: "{nothing}" }, /nothing/],
    [{}, /neither a folder nor a hub id/],
  ])("%j", async (changes, message) => {
    const out = join(scratch(), "run");
    const failure = train({ ...small, model: "./no/such/model", out, ...changes });
    await expect(failure).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringMatching(message),
    });
    expect(existsSync(out)).toBe(false);
  });

  test("an over-long prompt is named", async () => {
    await expect(run({ data: [...data, { prompt: "x".repeat(5000) }] })).rejects.toThrow(
      /data:31: the prompt takes 5002 tokens/,
    );
  });
});

describe("rewards that fail", () => {
  test("a throw or a hang scores 0, is reported with its row, and shifts no other score", async () => {
    const use = (input) => {
      if (input.row.tag.index === 1) throw new Error("boom");
      return input.row.tag.index === 2 ? new Promise(() => {}) : digitShare(input);
    };
    const sizes = { data: data.slice(0, 4), steps: 1 };
    const [faulty, sound] = [await run({ ...sizes, rewards: [{ use, timeout: 1 }] }), await run(sizes)];
    const expected = sound.rollouts(1).map(({ row, reward }) => ([1, 2].includes(row) ? 0 : reward));
    expect(faulty.rollouts(1).map(({ reward }) => reward)).toEqual(expected);
    expect(
      faulty
        .warnings()
        .map(({ message }) => message)
        .join(),
    ).toMatch(/8 threw.*8 timed out.*"count 1".*boom/);
  });

  test("a broken verifier stops the run instead of scoring everything wrong", async () => {
    const broken = () => JSON.parse("{");
    await expect(run({ rewards: [broken], steps: 50 })).rejects.toThrow(/nearly all calls are failing/);
  });

  test("a row with unusable gold is left out, not scored as right or wrong", async () => {
    const stored = await run({
      data: [...data.slice(0, 3), { prompt: "no gold", answer: "" }],
      rewards: ["math"],
      steps: 1,
    });
    const unjudged = stored.rollouts(1).filter(({ prompt }) => prompt === "no gold");
    expect(unjudged.map(({ reward, correct, advantage }) => [reward, correct, advantage])).toEqual(
      Array(8).fill([null, null, 0]),
    );
    expect(stored.metrics()[0].unjudged).toBe(0.25);
  });

  test("a non-finite gradient never reaches the weights", async () => {
    const huge = (input) => (input.step === 1 ? 1e300 : 0) * digitShare(input);
    const [poisoned, idle] = [await run({ rewards: [huge] }), await run({ rewards: [() => 0] })];
    expect(poisoned.warnings().map(({ kind }) => kind)).toContain("non-finite");
    const weights = (stored) => readFileSync(join(stored.weights(), "adapter_model.safetensors"));
    expect(weights(poisoned).equals(weights(idle))).toBe(true);
  });
});

describe("mistakes that other trainers shipped", () => {
  test("the gradient is that of the sampled ids at the sampling temperature, EOS included", async () => {
    const seen = [];
    const remember = ({ row, tokenIds, completion, step }) => {
      if (step === 1) seen.push({ row, tokenIds, completion });
      return tokenIds.length;
    };
    const stored = await run({
      rewards: [remember],
      steps: 1,
      promptsPerStep: 1,
      groupSize: 16,
      maxTokens: 60,
      temperature: 2,
      lora: false,
    });
    const files = await fetchModel("random:tiny");
    const { prompter, tokenizer } = loadTextFormat(files, {});
    // Random bytes are no valid text, so tokenising the text again would give other ids. The pad id is EOS.
    expect(
      seen.some(({ tokenIds, completion }) => tokenizer.encode(completion).length > tokenIds.length),
    ).toBe(true);
    expect(seen.some(({ tokenIds }) => tokenIds.at(-1) === tokenizer.eosId)).toBe(true);

    const model = await Model.open({ files, train: { lora: false, seed: 0 } });
    const baseline = mean(seen.map(({ tokenIds }) => tokenIds.length));
    for (const { row, tokenIds } of seen) {
      await model.forward([{ prompt: prompter.prompt(row).ids, completion: tokenIds }], {
        read: "tokens",
        grad: true,
        temperature: 2,
      });
      await model.backward([
        { logp: new Float64Array(tokenIds.length).fill(-(tokenIds.length - baseline) / (16 * 60)) },
      ]);
    }
    const norm = await model.update(updateAt(1, stored.manifest().config));
    await model.close();
    expect(stored.metrics()[0].grad_norm / norm).toBeCloseTo(1, 4);
  });

  test.each(["grpo", "dr-grpo"])(
    "%s gives one curve whatever the micro-batch or checkpointing",
    async (algorithm) => {
      const variants = [{}, { microBatchTokens: 1 }, { activationCheckpointing: true }];
      const runs = [];
      for (const variant of variants)
        runs.push((await run({ algorithm, steps: 3, learningRate: 1e-3, ...variant })).metrics());
      for (const metrics of runs.slice(1)) {
        for (const [index, line] of metrics.entries())
          expect(line.grad_norm / runs[0][index].grad_norm).toBeCloseTo(1, 3);
      }
    },
  );

  test("a constant reward of 0.2 moves nothing", async () => {
    const stored = await run({ rewards: [() => 0.2], algorithm: { use: "grpo", kl: 0 }, groupSize: 7 });
    for (const line of stored.metrics())
      expect(line).toMatchObject({ grad_norm: 0, frac_reward_zero_std: 1 });
  });

  test("a reward sees the <think> tag that the chat template opened", async () => {
    const model = scratch();
    cpSync((await fetchModel("random:tiny")).folder, model, { recursive: true });
    writeFileSync(
      join(model, "chat_template.jinja"),
      "{{ messages[0].content }}{% if add_generation_prompt %}<think>\n{% endif %}",
    );
    const stored = await run({
      model,
      steps: 1,
      rewards: [({ completion }) => completion.startsWith("<think>\n")],
    });
    expect(stored.metrics()[0].reward).toBe(1);
  });
});

test("the learning rate warms up, then follows its schedule", () => {
  const rates = (schedule) =>
    range(7).map(
      (index) =>
        updateAt(index + 1, { learningRate: 8, steps: 7, optimizer: { schedule, warmupSteps: 3 } })
          .learningRate,
    );
  expect(rates("constant")).toEqual([2, 4, 6, 8, 8, 8, 8]);
  expect(rates("linear")).toEqual([2, 4, 6, 8, 6, 4, 2]);
  expect(rates("cosine").map((rate) => rate.toFixed(3))).toEqual([
    "2.000",
    "4.000",
    "6.000",
    "8.000",
    "6.828",
    "4.000",
    "1.172",
  ]);
});
