import type { PipelineConfig } from "../../src/pipeline/plan.js";
import { lettersFile, trainGuesser } from "./letters.js";

/** Stages of every kind on the task of letters.ts, with every kind of reference between them. */
export async function lettersPipeline(): Promise<PipelineConfig> {
  const problems = lettersFile();
  const prompts = { file: problems, limit: 60 };
  const learned = { use: "model", model: "stage:judge" };
  return {
    model: await trainGuesser(),
    data: problems,
    evalSize: 40,
    rewards: ["exact"],
    maxTokens: 3,
    learningRate: 3e-3,
    promptsPerStep: 6,
    groupSize: 6,
    checkpointEvery: 4,
    evalEvery: 100,
    stages: [
      { name: "samples", data: prompts, sample: { samples: 8, format: ["sft", "pairs"] } },
      { name: "judge", algorithm: "reward-model", data: "stage:samples/pairs", rewards: [], steps: 24 },
      { algorithm: "sft", data: "stage:samples/sft", steps: 4, evalEvery: 0 },
      {
        name: "final",
        algorithm: { use: "ppo", critic: { from: "stage:judge" } },
        data: { checked: problems, open: { ...prompts, weight: 0.5, rewards: [learned] } },
        steps: 16,
      },
    ],
  };
}
