// `npm run bench -- engine [CASE...]`: decoding against the machine's limit, the cost of top-p, and a busy core.
import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { mean, range } from "../src/base/arrays.js";
import { Model } from "../src/engine/model.js";
import { fetchModel } from "../src/model/source.js";
import type { SampleRequest } from "../src/sampler/types.js";
import { loadTokenizer } from "../src/text/tokenizer.js";
import { runCases } from "./named-cases.js";
import { benchFolder, benchModel, fixedPrompts, cases as jobs } from "./speed/cases.js";
import { productRate, productsOfPass } from "./speed/limit.js";
import { runOurs } from "./speed/ours.js";

const rows = 64;
const promptTokens = 32;
const timedRuns = 3;

/** The mean seconds for each of these requests, taken in turn, after a short one to warm up. */
async function decodeSeconds(requests: Partial<SampleRequest>[]): Promise<number[]> {
  const files = await fetchModel(benchModel);
  const tokenizer = loadTokenizer(files.folder);
  const texts = await fixedPrompts(files.folder, rows, promptTokens);
  const prompts = texts.map((text, seed) => ({ ids: tokenizer.encode(text), seeds: [seed] }));
  const warmUp = { prompts, maxTokens: 8, temperature: 0, eosIds: [] };
  const model = await Model.open({ files, device: "cpu" });
  await model.sample(warmUp);
  const times = requests.map((): number[] => []);
  for (const _ of range(timedRuns)) {
    for (const [index, request] of requests.entries()) {
      const started = performance.now();
      await model.sample({ ...warmUp, ...request });
      times[index]?.push((performance.now() - started) / 1000);
    }
  }
  await model.close();
  return times.map(mean);
}

const cases: Record<string, () => Promise<string>> = {
  async decode() {
    const maxTokens = 320;
    const [seconds = Number.NaN] = await decodeSeconds([{ maxTokens }]);
    const floor =
      productsOfPass(await benchFolder(), rows * promptTokens, rows * maxTokens) / (await productRate());
    const rate = (rows * maxTokens) / seconds;
    return `${rows} rows of ${maxTokens} tokens take ${seconds.toFixed(1)} s: ${rate.toFixed(0)} tokens a second, and ${((100 * floor) / seconds).toFixed(0)}% of the limit.`;
  },

  async "top-p"() {
    const sampled = { maxTokens: 48, temperature: 1 };
    const [whole = Number.NaN, cut = Number.NaN] = await decodeSeconds([sampled, { ...sampled, topP: 0.9 }]);
    return `Sampling takes ${whole.toFixed(2)} s, and ${cut.toFixed(2)} s with top-p: ${(100 * (cut / whole - 1)).toFixed(0)}% more.`;
  },

  async "busy-core"() {
    const work = await jobs.fixed?.(await benchFolder(), timedRuns + 1);
    if (!work) throw new Error("the fixed shape is missing");
    const job = { ...work, promptsPerStep: 2, maxTokens: 32, steps: timedRuns, warmupSteps: 1 };
    const idle = runOurs(job);
    const spinner = spawn(process.execPath, ["-e", "for (;;);"], { stdio: "ignore" });
    try {
      const lines = range(availableParallelism()).map((index) => {
        const { steps } = runOurs(job, { threads: index + 1 });
        const seconds = mean(steps.map((step) => step.step_time ?? Number.NaN));
        const isSame = steps.every((step, place) => step.grad_norm === idle.steps[place]?.grad_norm);
        return `${index + 1} threads: ${seconds.toFixed(2)} s a step, with ${isSame ? "the same" : "OTHER"} gradients as when idle`;
      });
      return lines.join("\n");
    } finally {
      spinner.kill();
    }
  },
};

export function run(args: string[]): Promise<void> {
  return runCases(cases, args);
}
