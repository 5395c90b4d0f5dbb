// `npm run bench memory [-- CASE...]`: memory over a long run, growth with the work, and big models' shapes.
import { at, mean, range, sum } from "../src/base/arrays.js";
import { table } from "../src/cli/terminal.js";
import { runCases } from "./named-cases.js";
import { benchFolder, endlessCopy, fixedPrompts } from "./speed/cases.js";
import { trainInChild, withScratch } from "./speed/ours.js";
import { shapes, writeShape } from "./speed/shapes.js";

const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(2)} GB`;
const oneGroup = { rewards: ["random"], promptsPerStep: 1, steps: 1, samplerPrecision: "full" };

function bigStep(shape: object, settings: object): string {
  const data = [{ prompt: "Think it through, step by step." }];
  const { steps, peakBytes, chosen } = withScratch((folder) =>
    trainInChild({ ...oneGroup, data, model: writeShape(shape, folder), ...settings }),
  );
  const step = at(steps, 0);
  return (
    `${step["completions/tokens"]} tokens in ${step.step_time?.toFixed(0)} s (sampling ${step.sample_time?.toFixed(0)} s), ` +
    `peak ${gigabytes(peakBytes)}, gradient norm ${step.grad_norm?.toPrecision(3)}, ` +
    `microBatchTokens ${chosen.microBatchTokens}, activationCheckpointing ${chosen.activationCheckpointing}`
  );
}

const cases: Record<string, () => Promise<string>> = {
  async flat() {
    const small = { promptsPerStep: 1, groupSize: 4, maxTokens: 6, steps: 200 };
    const data = { task: "arithmetic" };
    const { steps } = trainInChild({ ...oneGroup, ...small, model: await benchFolder(), data });
    const rows = range(4).map((quarter) => {
      const rss = steps.slice(50 * quarter, 50 * quarter + 50).map((step) => step.rss ?? Number.NaN);
      return [
        `${50 * quarter + 1} to ${50 * quarter + 50}`,
        gigabytes(mean(rss)),
        gigabytes(Math.max(...rss)),
      ];
    });
    return table([["steps", "mean resident", "most"], ...rows]);
  },

  async growth() {
    const model = await benchFolder();
    const data = (await fixedPrompts(model, 1, 32)).map((prompt) => ({ prompt }));
    const sizes = [
      [4, 24],
      [4, 240],
      [40, 24],
    ] as const;
    const rows = sizes.map(([groupSize, maxTokens]) => {
      const { steps, peakBytes } = withScratch((folder) =>
        trainInChild({
          ...oneGroup,
          model: endlessCopy(model, folder),
          data,
          groupSize,
          maxTokens,
          steps: 2,
        }),
      );
      const timed = steps.slice(1);
      const total = (name: string): number => sum(timed.map((step) => step[name] ?? Number.NaN));
      return [
        `${groupSize} x ${maxTokens}`,
        String(total("completions/tokens")),
        total("step_time").toFixed(2),
        gigabytes(peakBytes),
      ];
    });
    return table([["group x length", "tokens", "s/step", "peak"], ...rows]);
  },

  /** The plan's estimate beside the measured peak. Completions all reach their cap, as the plan must assume. */
  async plan() {
    const model = await benchFolder();
    const [opening = "", ...others] = await fixedPrompts(model, 9, 96);
    const rowsOf = (promptOf: (own: string) => string): object[] =>
      others.map((own) => ({ prompt: promptOf(own) }));
    const turns = {
      observations: [opening, opening],
      maxTokens: 24,
      maxEpisodeTokens: 448,
      data: rowsOf((own) => own),
    };
    const batches = {
      "few-shot": { data: rowsOf((own) => opening.repeat(10) + own), promptsPerStep: 2, maxTokens: 16 },
      "long prompts": {
        data: rowsOf((own) => own.repeat(12)),
        promptsPerStep: 2,
        groupSize: 4,
        maxTokens: 8,
      },
      "long answers": { data: rowsOf((own) => own), groupSize: 2, maxTokens: 640 },
      "three turns": { ...turns, groupSize: 4, promptsPerStep: 2 },
    };
    const rows = Object.entries(batches).flatMap(([name, settings]) =>
      ["fused", "plain"].map((backend) => {
        const { peakBytes, estimatedBytes } = withScratch((folder) =>
          trainInChild(
            {
              ...oneGroup,
              ...settings,
              // So that a group's completions differ, and it is trained on.
              temperature: 3,
              model: "observations" in settings ? model : endlessCopy(model, folder),
            },
            backend === "plain" ? { RLVR_KERNELS: "plain" } : {},
          ),
        );
        const above = `${(100 * (estimatedBytes / peakBytes - 1)).toFixed(0)}%`;
        return [name, backend, gigabytes(peakBytes), gigabytes(estimatedBytes), above];
      }),
    );
    return table([["batch", "backend", "peak", "plan", "above"], ...rows]);
  },

  "1.5b": async () => bigStep(shapes["1.5b"], { groupSize: 4, maxTokens: 1024, memoryLimit: 8 }),
  "4b": async () => bigStep(shapes["4b"], { groupSize: 4, maxTokens: 16, baseWeights: "nf4" }),
  "qwen3.5-4b": async () =>
    bigStep(shapes["qwen3.5-4b"], { groupSize: 4, maxTokens: 16, baseWeights: "nf4", memoryLimit: 8 }),
};

export function run(args: string[]): Promise<void> {
  return runCases(cases, args);
}
