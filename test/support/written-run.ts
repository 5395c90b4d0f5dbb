// A run's folder written without a model, so that what it holds is known exactly and can be of any size.
import { join } from "node:path";
import { mean, range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { resolveAlgorithm } from "../../src/objective/algorithm.js";
import { stoppedEnding, writeEnding } from "../../src/store/ending.js";
import { currentFormat } from "../../src/store/formats.js";
import { layout } from "../../src/store/run-reader.js";
import type { RolloutRecord } from "../../src/store/run-records.js";
import { RunWriter } from "../../src/store/run-writer.js";

export interface Plan {
  steps?: number;
  groups?: number;
  groupSize?: number;
  /** At each step that is evaluated, which held-out problems are right. */
  heldOut?: Record<number, boolean[]>;
  config?: Record<string, unknown>;
  /** Changes a rollout, given its place in its group. */
  edit?: (rollout: RolloutRecord, place: number) => Partial<RolloutRecord> | undefined;
}

/** The other metrics that a step with two reward terms logs. */
const otherMetrics = [
  ...["entropy", "kl", "loss", "grad_norm", "learning_rate", "reward_std", "sample_time", "frac_no_signal"],
  ...["frac_reward_zero_std", "rewards/math/mean", "rewards/trace/mean"],
  ...["low_mean", "high_mean", "region_mean"].map((name) => `clip_ratio/${name}`),
  ...["ece", "brier", "overconfidence"].map((name) => `vote/${name}`),
  ...["answers", "ngrams", "pile_up"].map((name) => `diversity/${name}`),
  ..."mean_length length_right length_wrong length_easy length_hard rechecks unsound_right tokens"
    .split(" ")
    .map((name) => `completions/${name}`),
  ..."all_right all_wrong mixed no_advantage no_advantage_all_right no_advantage_all_wrong advantage_size"
    .split(" ")
    .map((name) => `groups/${name}`),
  ..."spread separates response contested influence displacement"
    .split(" ")
    .flatMap((name) => [`terms/math/${name}`, `terms/trace/${name}`]),
];

function traceOf(left: number, result: number): string {
  return `GIVEN a = ${left}\nGIVEN b = 2\nGOAL c\nEQ[e1] c = a + b = ${result}\nANSWER ${result}`;
}

/** Group g asks for g + 2. Its first g completions are right, so group 0 gives no signal. */
function rolloutsOf(step: number, { groups = 3, groupSize = 4, edit }: Plan): RolloutRecord[] {
  return range(groups).flatMap((group) =>
    range(groupSize).map((place) => {
      const correct = place < group;
      const rollout = {
        ...{ step, group, row: group, prompt: `What is ${group} plus 2?`, expected: String(group + 2) },
        ...{ completion: traceOf(group, correct ? group + 2 : 90 + place), tokens: 30, truncated: false },
        correct,
        reward: Number(correct),
        terms: {
          math: { score: Number(correct), reason: correct ? "equal" : "not equal" },
          trace: { score: 0 },
        },
        advantage: Number(correct) - Math.min(1, group / groupSize),
      };
      return { ...rollout, ...edit?.(rollout, place) };
    }),
  );
}

/** The run is left open, as while it trains: `step` takes another, and `close` records an ending and lets go of it. */
export async function startRun(folder: string, plan: Plan = {}) {
  const { steps = 5, groups = 3, heldOut = {}, config } = plan;
  const run = await RunWriter.open(folder, { resume: false });
  run.start({
    format: currentFormat,
    createdAt: "2026-01-01T00:00:00.000Z",
    config: {
      algorithm: resolveAlgorithm("grpo"),
      rewards: ["math", "trace"],
      steps,
      evalEvery: 5,
      ...config,
    },
    model: { name: "tiny" },
    dataHash: "0",
    versions: { "rlvr-ts": "0", node: "0", libtorch: "0" },
    ...{ device: "cpu", threads: 1, precision: "fp32", kernels: "plain" },
  });
  let taken = 0;
  const evaluate = (): void => {
    const rows = heldOut[taken]?.map((correct, row) => {
      const answer = correct ? row + 2 : 0;
      const problem = { prompt: `What is ${row} plus 2?`, expected: String(row + 2) };
      return { ...problem, completion: traceOf(row, answer), answer: String(answer), correct };
    });
    if (!rows) return;
    const metrics = { accuracy: mean(rows.map(({ correct }) => Number(correct))) };
    run.logEvaluation({ step: taken, set: "held-out", rows: rows.length, metrics }, rows);
  };
  const step = (): void => {
    const random = new Random("metrics", ++taken);
    const noise = Object.fromEntries(otherMetrics.map((name) => [name, random.uniform()]));
    const metrics = { reward: taken / steps, accuracy: taken / steps, step_time: 1, "groups/judged": groups };
    run.logStep({ step: taken, ...noise, ...metrics }, rolloutsOf(taken, plan));
    evaluate();
  };
  evaluate();
  const close = (ending = stoppedEnding): void => {
    writeEnding(join(folder, layout.ending), ending);
    run.close();
  };
  return { run, step, close };
}

/** A run that stopped after its last step. */
export async function writeRun(folder: string, plan: Plan = {}): Promise<string> {
  const { step, close } = await startRun(folder, plan);
  for (const _ of range(plan.steps ?? 5)) step();
  close();
  return folder;
}

/** The published check of 1,500 pairs, 100 gained and 78 lost: +1.47 points, −0.27 to +3.20, p = 0.115. */
export const publishedPairs = {
  0: range(1500).map((row) => row >= 100 && row < 800),
  5: range(1500).map((row) => row < 100 || (row >= 178 && row < 800)),
};

export const markup = `</script><img src=x onerror="document.title='ran'"><b>bold</b><!--`;
