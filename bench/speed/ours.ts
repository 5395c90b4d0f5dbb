import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../../src/base/paths.js";
import type { PassPlan } from "../../src/model/memory.js";
import type { StepMetrics } from "../../src/store/run-records.js";
import { endlessCopy, type Job } from "./cases.js";

export interface Trained {
  steps: StepMetrics[];
  peakBytes: number;
  chosen: PassPlan;
  estimatedBytes: number;
}

export function withScratch<T>(body: (folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "rlvr-bench-"));
  try {
    return body(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The reward `random` is a uniform number for each completion, so every group has signal. */
export function trainInChild(config: object, env: NodeJS.ProcessEnv = {}): Trained {
  return withScratch((folder) => {
    const input = JSON.stringify({ evalEvery: 0, checkpointEvery: 0, ...config, out: join(folder, "run") });
    const options = { input, encoding: "utf8", stdio: ["pipe", "pipe", "inherit"] } as const;
    return JSON.parse(
      execFileSync(process.execPath, [packagePath("bench/speed/child.mjs")], {
        ...options,
        env: { ...process.env, ...env },
        stdio: [...options.stdio],
      }),
    );
  });
}

/** Runs a job as the peer does, and leaves out the steps that warm up. */
export function runOurs(job: Job, changes: object = {}): Trained {
  const { method, prompts, answers, rejected, promptsPerStep, groupSize, maxTokens, learningRate } = job;
  const data = prompts.map((prompt, index) =>
    rejected
      ? { prompt, chosen: answers?.[index], rejected: rejected[index] }
      : { prompt, answer: answers?.[index] },
  );
  const online = {
    algorithm: "dr-grpo",
    rewards: [job.reward === "random" ? "random" : "math"],
    groupSize,
    maxTokens,
    observations: job.observations,
  };
  const trained = withScratch((folder) =>
    trainInChild({
      ...(method === "grpo" ? online : { algorithm: method }),
      model: job.fixedLength ? endlessCopy(job.model, folder) : job.model,
      data,
      promptsPerStep,
      learningRate,
      steps: job.steps + job.warmupSteps,
      ...changes,
    }),
  );
  return { ...trained, steps: trained.steps.slice(job.warmupSteps) };
}
