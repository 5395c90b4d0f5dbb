// Sets a method up, cheapest checks first: rewards, data, the model's files and memory, and only then its weights.

import { cpus, totalmem } from "node:os";
import { isAbsolute, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { at, range } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { downloadEvents } from "../base/progress.js";
import { weightsLabel } from "../config/content.js";
import { isMix, setsOf } from "../config/mix.js";
import { problemRules, withSplit } from "../config/problem-rules.js";
import { checkSameRun } from "../config/stored.js";
import type { Settings } from "../config/train.js";
import { misreadByFirstRelease } from "../data/first-release.js";
import { strataOf } from "../data/mix.js";
import { type ProblemRules, promptKey } from "../data/problem.js";
import type { LoadedData } from "../data/split.js";
import type { Row } from "../data/types.js";
import { validateOnTrainingRows } from "../data/validation.js";
import { Model } from "../engine/model.js";
import { fromLeader } from "../engine/ranks.js";
import { readAdapterConfig } from "../model/adapter-config.js";
import type { NetworkSpec } from "../model/network.js";
import type { ModelFiles } from "../model/source.js";
import { Episodes } from "../rollout/episodes/episodes.js";
import { checkScalarHead } from "../rollout/model-reward.js";
import { openRewards } from "../rollout/rewards.js";
import { checkPromptLengths, loadTextFormat } from "../rollout/text-format.js";
import { findModel } from "../store/find-model.js";
import type { RunManifest } from "../store/run-records.js";
import { digest } from "../store/sample-store.js";
import type { Scorer } from "../verify/scorer.js";
import { countingFaults } from "./fault-counts.js";
import { auditInputs, loadRows } from "./inputs.js";
import type { MemoryPlan } from "./memory-plan.js";
import { planMemory } from "./memory-plan.js";
import type { Method, MethodContext } from "./method.js";
import { planOffline } from "./offline.js";
import { planOnline } from "./online-set-up.js";
import { Passes } from "./passes.js";
import { mixedOrder, rowOrder } from "./schedule.js";

export interface SetUpContext extends Pick<MethodContext, "reporter" | "ranks" | "onClose"> {
  /** The run that is being resumed. */
  stored?: RunManifest;
  /** The training rows, less those that a pipeline holds out. */
  usable?: (rows: Row[], rules: ProblemRules) => Row[];
  /** The run is one of a search's, and is measured on so many of its training problems instead of held-out ones. */
  validationSize?: number;
  /** The run belongs to something that release 0.1.0 began, and splits its rows as that did. */
  firstReleaseSplit?: boolean;
}

export interface Prepared {
  method: Method;
  context: MethodContext;
  data: LoadedData;
  /** What the audit before training found. */
  findings: string[];
  /** The settings as the user gave them, without what the run chose for this device. */
  given: Settings;
  chosen: MemoryPlan;
  estimatedBytes: number;
  modelHash?: string;
}

/** An adapter that the run starts from is trained further, so it sets the shape. */
function settleLora({ lora }: Settings, { adapter }: ModelFiles): Required<NetworkSpec>["train"]["lora"] {
  if (!lora) return false;
  const start = adapter === undefined ? undefined : readAdapterConfig(adapter);
  const rank = lora.rank ?? start?.rank ?? 16;
  const alpha = lora.alpha ?? start?.alpha ?? 2 * rank;
  if (!start || (rank === start.rank && alpha === start.alpha)) return { ...lora, rank, alpha };
  throw new InputError(
    `lora: training continues the adapter in ${adapter}, which has rank ${start.rank} and alpha ${start.alpha}. ` +
      "Leave those unset, or use lora: false to merge it and train every weight.",
  );
}

/** A critic reads the policy's token ids. */
function checkCritic(critic: ModelFiles, policy: ModelFiles): void {
  checkScalarHead(critic, "algorithm.critic.from");
  const [own, other] = [critic, policy].map(
    ({ tokenizerFolder }) => readJson(join(tokenizerFolder, "tokenizer.json")) as { model: unknown },
  );
  if (isDeepStrictEqual(own?.model, other?.model)) return;
  throw new InputError(
    `algorithm.critic.from: ${critic.base.name} has another tokenizer than ${policy.base.name}. ` +
      "Train the reward model from the policy's own base.",
  );
}

/**
 * A run goes on sampling at the precision that it began with. On the same device under the same limit it also keeps
 * its passes, and so repeats exactly.
 */
function withEarlierChoices(settings: Settings, stored: RunManifest | undefined): Settings {
  const { chosen, config } = stored ?? {};
  const isKept = (key: keyof Settings): boolean => config?.[key] === settings[key];
  if (!config || !isKept("device")) return settings;
  // Release 0.1.0 stored its choices in the config itself.
  const { samplerPrecision, ...passes } = chosen ?? config;
  const keepsInt8 =
    samplerPrecision === "int8" &&
    settings.samplerPrecision === "auto" &&
    (!chosen || isKept("samplerPrecision"));
  const keepsPasses =
    chosen &&
    stored?.machine === machineLabel() &&
    (["precision", "memoryLimit", "microBatchTokens", "activationCheckpointing"] as const).every(isKept);
  return {
    ...settings,
    ...(keepsPasses && passes),
    samplerPrecision: keepsInt8 ? "int8" : settings.samplerPrecision,
  };
}

/** Differs between machines that would choose differently, and says nothing of whose they are. */
export function machineLabel(): string {
  return digest([
    cpus()[0]?.model,
    totalmem(),
    process.env.RLVR_DEVICE,
    process.env.RLVR_KERNELS,
    process.env.CUDA_VISIBLE_DEVICES,
  ]);
}

async function prepareData(
  settings: Settings,
  { reporter, ranks, stored, usable, validationSize, firstReleaseSplit }: SetUpContext,
): Promise<LoadedData> {
  const loaded = await loadRows(withSplit(settings, firstReleaseSplit), reporter);
  const data = validationSize
    ? validateOnTrainingRows(loaded, validationSize, { rules: problemRules(settings) })
    : loaded;
  // Only release 0.1.0 stored no choices.
  const misread =
    stored &&
    !stored.chosen &&
    misreadByFirstRelease([data.train, ...Object.values(data.evalSets)].flat(), settings);
  if (misread) {
    throw new InputError(
      `${settings.out} can't resume: release 0.1.0 began it and misread its rows (${misread}). Go on in a new run with model: ${settings.out}`,
    );
  }
  if (stored && stored.dataHash !== data.hash) {
    throw new InputError(
      `${settings.out} can't resume: its rows or their mix have changed. Restore data and evalData, or go on in a new run with model: ${settings.out}`,
    );
  }
  if ((await fromLeader(ranks, data.hash)) !== data.hash)
    throw new InputError(
      `data: rank ${ranks.rank} read other rows than rank 0. Give every machine the same files.`,
    );
  if (settings.evalEvery > 0 && Object.keys(data.evalSets).length === 0)
    reporter.onWarning?.("data has too few rows to hold any out, so nothing is evaluated. Give evalData.");
  return { ...data, train: usable?.(data.train, problemRules(settings)) ?? data.train };
}

export async function setUpMethod(given: Settings, setUp: SetUpContext): Promise<Prepared> {
  const { reporter, ranks, stored, onClose } = setUp;

  const { algorithm } = given;

  const scorer = await openRewards(given);
  onClose(() => scorer?.close());
  const data = await prepareData(given, setUp);
  const rows = data.train;
  const openMethod =
    algorithm.kind === "online"
      ? await planOnline(algorithm, given, scorer as Scorer)
      : planOffline(algorithm, rows);
  const byProblem = "byProblem" in algorithm && algorithm.byProblem;
  const together = byProblem ? (place: number): string => promptKey(at(rows, place)) : undefined;
  const rowAt = isMix(given.data)
    ? mixedOrder(strataOf(setsOf(given.data, given.rewards), rows), given.seed, together)
    : rowOrder(range(rows.length), [given.seed], together);
  const isPlayed = algorithm.kind === "online" || (scorer && given.evalEvery > 0);
  const episodes = isPlayed ? await Episodes.open(given, reporter, onClose) : undefined;
  // Single completions say nothing of an episode's rewards, and `rlvr audit` alone may call real tools.
  const audits = scorer && algorithm.kind === "online" && !episodes && !stored && ranks.rank === 0;
  const findings = audits ? await auditInputs(scorer, data, given.promptTemplate) : [];
  for (const message of findings) reporter.onWarning?.(message);

  const revision = stored?.model.name === given.model ? stored.model.revision : given.revision;
  const files = await findModel(given.model, { ...downloadEvents(reporter), revision });
  const shaped = { ...given, lora: settleLora(given, files) };
  const modelHash = isAbsolute(files.base.name) || files.adapter ? weightsLabel(files) : undefined;
  if (stored?.modelHash && stored.modelHash !== modelHash) {
    throw new InputError(
      `${given.out} can't resume: ${given.model} no longer holds the weights that it started from. ` +
        `Restore them, or go on in a new run with model: ${given.out}`,
    );
  }
  if (stored) checkSameRun(stored.config, shaped, { sameWeights: stored.modelHash !== undefined });
  const textFormat = loadTextFormat(files, shaped);
  for (const set of [rows, ...Object.values(data.evalSets)])
    checkPromptLengths(
      textFormat,
      set.filter((row) => row.prompt !== undefined || given.promptTemplate),
    );
  const { chosen, estimatedBytes } = await planMemory(
    withEarlierChoices(shaped, stored),
    { files, rows, textFormat },
    reporter,
  );
  const settings = { ...shaped, ...chosen };

  const open: MethodContext["open"] = async ({ trained, ...options }) => {
    if (options.files && options.scalarHead) checkCritic(options.files, files);
    const model = await Model.open({
      ...settings,
      ...options,
      files: options.files ?? files,
      train: trained ? { lora: settings.lora, seed: settings.seed } : undefined,
      storage: settings.baseWeights === "auto" ? undefined : settings.baseWeights,
    });
    onClose(() => model.close());
    return model;
  };
  const passes = new Passes(chosen, reporter);
  const context = {
    settings,
    ranks,
    passes,
    rows,
    rowAt,
    textFormat,
    scorer,
    episodes,
    reporter,
    open,
    onClose,
  };
  // A rank that left a step halfway would leave the others waiting, so ranks stop only between steps.
  const method = await openMethod(
    ranks.size > 1 ? { ...context, reporter: { ...reporter, signal: undefined } } : context,
  );
  return {
    method: countingFaults(method, context),
    context,
    data,
    findings,
    given: shaped,
    chosen,
    estimatedBytes,
    modelHash,
  };
}
