// Teaches a 135M model to drive the agent: SFT on 32 logs, then RL through agent.ts itself. Run it again to go on
// after a stop. `npx jiti train.ts 1` uses another seed.
import { type TrainConfig, train } from "rlvr-ts";
import agent from "./agent.js";
import { heldOut, isRight, logs, training } from "./problems.js";

const seed = Number(process.argv[2] ?? 0);

async function stage(name: string, config: TrainConfig & { steps: number }): Promise<string> {
  const out = `runs/${name}-${seed}`;
  const { comparisons } = await train({
    maxTokens: 40,
    seed,
    out,
    resume: true,
    onStep: ({ step, accuracy }) => console.error(`${out}: step ${step} of ${config.steps}`, accuracy ?? ""),
    onWarning: console.warn,
    ...config,
  });
  const points = (share: number): string => (100 * share).toFixed(1);
  for (const { before, after, low, high } of comparisons)
    console.log(`${out}: ${points(before)}% to ${points(after)}% (gain ${points(low)} to ${points(high)})`);
  return out;
}

// One pass over the logs teaches what a call looks like.
const sft = await stage("sft", {
  model: "HuggingFaceTB/SmolLM2-135M-Instruct",
  data: logs,
  algorithm: "sft",
  steps: 8,
  promptsPerStep: 4,
  learningRate: 5e-4,
  evalEvery: 0,
});

// RL needs only the answers. Its "before" is the SFT model, measured through the same agent.
await stage("rl", {
  model: sft,
  agent,
  data: training,
  evalData: heldOut,
  rewards: [({ result, row }) => isRight(result, row.answer)],
  maxEpisodeTokens: 1024,
  steps: 24,
  evalEvery: 24,
  learningRate: 1.5e-4,
});
