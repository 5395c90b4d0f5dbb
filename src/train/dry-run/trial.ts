// A run's own set-up and first steps, at a learning rate of 0 and with no folder. So what it shows is what the run
// would do, and whatever the run would refuse, it refuses.
import { groupBy, mean, sum } from "../../base/arrays.js";
import { withCleanUps } from "../../base/clean-up.js";
import { mapValues } from "../../base/objects.js";
import { keepingWarnings, type Reporter } from "../../base/progress.js";
import type { Settings } from "../../config/train.js";
import type { SourceSummary } from "../../data/reading.js";
import { alone } from "../../engine/ranks.js";
import type { Metrics } from "../../objective/types.js";
import { count, significant } from "../../stats/figures.js";
import { evaluateRows } from "../evaluated-rows.js";
import { type Prepared, type SetUpContext, setUpMethod } from "../set-up.js";
import { findPassingColumn } from "./passing-column.js";
import { type Readiness, readinessOf } from "./readiness.js";
import { type Rollout, showEpisodes, showRows } from "./shown-rows.js";
import type { Cost, RunTrial, ShownCompletion } from "./types.js";

/** The most rows in a step of the trial. A larger step's time is scaled up from it. */
const mostPerStep = 16;
/** Sampling stops at the fewer of these if the run is ready, and otherwise at the more. */
const [fewestGroups, mostGroups] = [8, 16];
const fewestCompletions = 32;
const shownCompletions = 4;

interface Step {
  metrics: Metrics;
  rollouts: Rollout[];
  state: unknown;
  seconds: number;
}

interface Findings {
  steps: Step[];
  completions: ShownCompletion[];
  verdict: Readiness;
  /** To sample one completion, or 0 if evaluation samples none. */
  completionSeconds: number;
}

async function timed<Result>(work: () => Promise<Result>): Promise<[Result, seconds: number]> {
  const started = performance.now();
  return [await work(), (performance.now() - started) / 1000];
}

async function takeStep({ method, context }: Prepared, earlier: readonly Step[]): Promise<Step> {
  const step = earlier.length + 1;
  context.reporter.onProgress?.(`Trying step ${step}`, { transient: true });
  const [result, seconds] = await timed(() => method.step(step, earlier.at(-1)?.state));
  return { ...result, seconds };
}

function hasEpisodes(steps: readonly Step[]): boolean {
  return steps.some(({ rollouts }) => rollouts.some(({ episode }) => episode));
}

async function tryOnline(prepared: Prepared): Promise<Findings> {
  const { scorer, settings } = prepared.context;
  const outcome = scorer?.terms.find((term) => term.outcome)?.name ?? "";
  const toCompletion = ({
    prompt,
    expected,
    completion,
    truncated,
    correct,
    reward,
    terms,
  }: Rollout): ShownCompletion => ({
    prompt,
    expected,
    text: completion,
    truncated,
    correct,
    reward: terms[outcome]?.score ?? reward,
    reason: terms[outcome]?.reason,
  });
  const steps: Step[] = [];
  const groups: ShownCompletion[][] = [];
  const isEnough = (): boolean =>
    groups.flat().length >= fewestCompletions &&
    groups.length >= (readinessOf(groups, settings).kind === "ready" ? fewestGroups : mostGroups);
  while (!isEnough() && steps.length < fewestCompletions) {
    const step = await takeStep(prepared, steps);
    steps.push(step);
    for (const group of groupBy(step.rollouts, (rollout) => rollout.group).values())
      groups.push(group.map(toCompletion));
  }
  const isReady = readinessOf(groups, settings).kind === "ready";
  // SFT on bare answers would teach an agent to skip its tools.
  const passing =
    scorer && !isReady && !prepared.context.episodes
      ? await findPassingColumn(scorer, prepared.context)
      : undefined;
  // Right and wrong ones of the same problem say the most.
  const varied = groups.flatMap((group) => [...new Map(group.map((one) => [one.correct, one])).values()]);
  const firstRight = Math.max(0, varied.findIndex(({ correct }) => correct) - 1);
  return {
    steps,
    completions: varied.slice(firstRight, firstRight + shownCompletions),
    verdict: readinessOf(groups, { maxTokens: settings.maxTokens, passing }),
    completionSeconds: sum(steps.map(({ metrics }) => metrics.sample_time ?? 0)) / groups.flat().length,
  };
}

async function tryOffline(prepared: Prepared, given: Settings): Promise<Findings> {
  const { method, context, data } = prepared;
  const step = await takeStep(prepared, []);
  const [heldOut = []] = Object.values(data.evalSets);
  const asked = context.scorer && method.generates ? heldOut.slice(0, fewestGroups) : [];
  const [answers, seconds] =
    asked.length > 0 ? await timed(() => evaluateRows(asked, method, context, "Answering")) : [[], 0];
  const completions = answers.map(
    ({ prompt, expected, completion = "", truncated = false, correct = null, reward = null, reason }) => ({
      prompt,
      expected,
      text: completion,
      truncated,
      correct,
      reward,
      reason,
    }),
  );
  const passes = (given.steps * given.promptsPerStep) / data.train.length;
  const right = completions.filter(({ correct }) => correct).length;
  const evidence = [
    `The loss starts at ${significant(step.metrics.loss ?? Number.NaN)}.`,
    `${count(given.steps, "step")} of ${count(given.promptsPerStep, "row")} go through the ${count(data.train.length, "row")} ${significant(passes)} times.`,
    ...(asked.length > 0
      ? [`Before training, ${right} of ${count(asked.length, "held-out answer")} were right.`]
      : []),
  ];
  return {
    steps: [step],
    completions: completions.slice(0, shownCompletions),
    verdict: { kind: "ready", summary: `ready for ${given.algorithm.use}`, evidence },
    completionSeconds: seconds / Math.max(1, asked.length),
  };
}

function costOf(
  given: Settings,
  { method, context, data }: Prepared,
  { steps, completionSeconds }: Findings,
): Cost {
  const { promptsPerStep, microBatchTokens, activationCheckpointing } = context.settings;
  const learning = steps.filter(({ metrics }) => metrics.frac_no_signal !== 1);
  const timedSteps = learning.length > 0 ? learning : steps;
  const stepSeconds =
    (mean(timedSteps.map(({ seconds }) => seconds)) * given.promptsPerStep) / promptsPerStep;
  const evaluations = given.evalEvery > 0 ? Math.ceil(given.steps / given.evalEvery) + 1 : 0;
  const answers = evaluations * Object.values(data.evalSets).flat().length;
  return {
    steps: given.steps,
    stepSeconds,
    totalSeconds: given.steps * stepSeconds + answers * completionSeconds,
    trainingPassRan: learning.length > 0,
    peakBytes: process.resourceUsage().maxRSS * 1024,
    device: method.models.policy.info.device,
    microBatchTokens,
    activationCheckpointing,
  };
}

function countRows(sources: readonly SourceSummary[], { data }: Prepared): RunTrial["rows"] {
  const heldOut = mapValues(data.evalSets, ({ length }) => length);
  const used = data.train.length + sum(Object.values(heldOut));
  return {
    train: data.train.length,
    heldOut,
    skipped: sum(sources.map(({ skipped }) => skipped)),
    leftOut: sum(sources.map(({ rows }) => rows)) - used,
  };
}

export function tryRun(
  given: Settings,
  heard: Reporter,
  { usable }: Pick<SetUpContext, "usable"> = {},
): Promise<RunTrial> {
  const { reporter: keeping, warnings } = keepingWarnings(heard);
  const sources: SourceSummary[] = [];
  const reporter = { ...keeping, onSource: (source: SourceSummary) => sources.push(source) };
  const settings = { ...given, learningRate: 0, promptsPerStep: Math.min(given.promptsPerStep, mostPerStep) };
  const online = given.algorithm.kind === "online";
  return withCleanUps(async (onClose) => {
    const prepared = await setUpMethod(settings, { reporter, ranks: alone, usable, onClose });
    const findings = online ? await tryOnline(prepared) : await tryOffline(prepared, given);
    const rollouts = findings.steps.flatMap((step) => step.rollouts);
    return {
      model: given.model,
      algorithm: given.algorithm.use,
      online,
      sources,
      rows: countRows(sources, prepared),
      shown: hasEpisodes(findings.steps)
        ? showEpisodes(rollouts, prepared.context)
        : showRows(prepared.context),
      completions: findings.completions,
      cost: costOf(given, prepared, findings),
      verdict: findings.verdict,
      warnings,
    };
  });
}
