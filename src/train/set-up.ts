// Sets a method up, cheapest checks first: rewards, data, the model's files and memory, and only then its weights.

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { announcer, downloadEvents } from "../base/progress.js";
import { isMix, setsOf } from "../config/mix.js";
import { checkSameRun } from "../config/stored.js";
import type { Settings } from "../config/train.js";
import { strataOf } from "../data/mix.js";
import type { LoadedData } from "../data/split.js";
import type { Row } from "../data/types.js";
import { Model } from "../engine/model.js";
import { fromLeader } from "../engine/ranks.js";
import { readAdapterConfig } from "../model/adapter-config.js";
import type { NetworkSpec } from "../model/network.js";
import type { ModelFiles } from "../model/source.js";
import { checkScalarHead } from "../rollout/model-reward.js";
import { openRewards } from "../rollout/rewards.js";
import { checkPromptLengths, loadTextFormat } from "../rollout/text-format.js";
import { findModel } from "../store/find-model.js";
import type { RunManifest } from "../store/run-records.js";
import type { Scorer } from "../verify/scorer.js";
import { auditInputs, loadRows } from "./inputs.js";
import { planMemory } from "./memory-plan.js";
import type { Method, MethodContext } from "./method.js";
import { planOffline } from "./offline.js";
import { planOnline } from "./online-set-up.js";
import { mixedOrder, rowOrder } from "./schedule.js";

export interface SetUpContext extends Pick<MethodContext, "reporter" | "ranks" | "onClose"> {
  /** The run that is being resumed. */
  stored?: RunManifest;
  /** The training rows, less those that a pipeline holds out. */
  usable?: (rows: Row[]) => Row[];
}

export interface Prepared {
  method: Method;
  context: MethodContext;
  data: LoadedData;
  /** What the audit before training found. */
  findings: string[];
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
    ({ folder }) => readJson(join(folder, "tokenizer.json")) as { model: unknown },
  );
  if (isDeepStrictEqual(own?.model, other?.model)) return;
  throw new InputError(
    `algorithm.critic.from: ${critic.base.name} has another tokenizer than ${policy.base.name}. ` +
      "Train the reward model from the policy's own base.",
  );
}

async function prepareData(
  settings: Settings,
  { reporter, ranks, stored, usable }: SetUpContext,
): Promise<LoadedData> {
  const data = await loadRows(settings, reporter);
  if (stored && stored.dataHash !== data.hash) {
    throw new InputError(
      `${settings.out} can't resume: its rows or their mix have changed. Restore data and evalData, or start a new run.`,
    );
  }
  if ((await fromLeader(ranks, data.hash)) !== data.hash)
    throw new InputError(
      `data: rank ${ranks.rank} read other rows than rank 0. Give every machine the same files.`,
    );
  if (settings.evalEvery > 0 && Object.keys(data.evalSets).length === 0)
    reporter.onWarning?.("data has too few rows to hold any out, so nothing is evaluated. Give evalData.");
  return { ...data, train: usable?.(data.train) ?? data.train };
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
  const rowAt = isMix(given.data)
    ? mixedOrder(strataOf(setsOf(given.data, given.rewards), rows), given.seed)
    : rowOrder(rows.length, given.seed);
  const audits = scorer && algorithm.kind === "online" && !stored && ranks.rank === 0;
  const findings = audits ? await auditInputs(scorer, data) : [];
  for (const message of findings) reporter.onWarning?.(message);

  const revision = stored?.model.name === given.model ? stored.model.revision : given.revision;
  const files = await findModel(given.model, { ...downloadEvents(reporter), revision });
  const shaped = { ...given, lora: settleLora(given, files) };
  if (stored) checkSameRun(stored.config, shaped);
  const textFormat = loadTextFormat(files.folder, shaped);
  for (const set of [rows, ...Object.values(data.evalSets)])
    checkPromptLengths(
      textFormat,
      set.filter((row) => row.prompt !== undefined || given.promptTemplate),
    );
  const settings = {
    ...shaped,
    ...(await planMemory(shaped, { files, rows, textFormat }, announcer(reporter))),
  };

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
  const context = { settings, ranks, rows, rowAt, textFormat, scorer, reporter, open, onClose };
  // A rank that left a step halfway would leave the others waiting, so ranks stop only between steps.
  const method = await openMethod(
    ranks.size > 1 ? { ...context, reporter: { ...reporter, signal: undefined } } : context,
  );
  return { method, context, data, findings };
}
