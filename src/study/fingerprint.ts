// An arm's settings with every input replaced by a hash of its content. Two cells may be pooled only if these
// agree. No path remains in them, so a study and its inputs can move to another machine.

import { toJson } from "../base/json.js";
import { mapValues } from "../base/objects.js";
import { downloadEvents, type Reporter } from "../base/progress.js";
import {
  episodePrint,
  hashOf,
  ownRewards,
  rewardPrint,
  weightsLabel,
  withContents,
} from "../config/content.js";
import { problemRules, withSplit } from "../config/problem-rules.js";
import { withoutIncidental } from "../config/stored.js";
import { resolveConfig, type Settings } from "../config/train.js";
import { marksOf, promptKey, tagRows } from "../data/problem.js";
import type { LoadedData } from "../data/split.js";
import { unitsIn } from "../data/split.js";
import { trainedOn } from "../evaluate/lineage.js";
import type { ProblemTag } from "../stats/problems.js";
import { findModel } from "../store/find-model.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { loadRows } from "../train/inputs.js";
import type { RunConfig } from "./config.js";

export interface Fingerprint {
  settings: Record<string, unknown>;
  /** For each held-out set, a hash of its problems. */
  problems: Record<string, string>;
}

/**
 * The keys that format 1 leaves out of an arm's stored settings, and so out of its hash: some incidental ones, the
 * seed, and those that the hash of the rows or of the weights covers. This list can never change.
 */
const unstoredKeys = new Set([
  "device",
  "threads",
  "microBatchTokens",
  "activationCheckpointing",
  "checkpointEvery",
  "evalEvery",
  "evalData",
  "evalSize",
  "columns",
  "revision",
  "seed",
  "out",
]);

/** Equal for arms that would learn the same. */
export function essentialHashOf(settings: Fingerprint["settings"]): string {
  return hashOf(withoutIncidental(settings));
}

interface ArmRows extends Pick<Fingerprint, "problems"> {
  data: string;
  loaded: LoadedData;
}

/** Reads each model and each set of rows once, however many arms share it. */
export class Fingerprinter {
  readonly #reporter: Reporter;
  readonly #models = new Map<string, string>();
  readonly #rows = new Map<string, ArmRows>();
  readonly #firstReleaseSplit: boolean | undefined;

  constructor(reporter: Reporter, firstReleaseSplit: boolean | undefined) {
    this.#firstReleaseSplit = firstReleaseSplit;
    this.#reporter = reporter;
  }

  /** Only the keys that the config gives are in it, so that a new release's new options change no hash. */
  async of(config: RunConfig): Promise<Fingerprint> {
    const resolved = resolveConfig(config);
    const { data, problems } = await this.#rowsOf(resolved);
    const given = Object.entries(config).filter(([key]) => !unstoredKeys.has(key));
    const mixed = ownRewards(resolved).map(([set, specs]) => [set, specs.map(rewardPrint)]);
    const settings = {
      ...Object.fromEntries(given),
      ...promptSettingsOf(resolved),
      ...episodePrint(resolved),
      model: await this.#modelOf(resolved),
      data,
      rewards: resolved.rewards.map(rewardPrint),
      ...(mixed.length > 0 && { setRewards: Object.fromEntries(mixed) }),
      algorithm: withContents(config.algorithm),
    };
    return { settings: JSON.parse(JSON.stringify(settings)), problems };
  }

  /** For each held-out set, its rows' problems and whether the arm's model or its training has seen them. */
  async tagsOf(config: RunConfig): Promise<Record<string, ProblemTag[]>> {
    const settings = resolveConfig(config);
    const { loaded } = await this.#rowsOf(settings);
    const rules = problemRules(settings);
    const trained = new Set([
      ...marksOf(loaded.train, rules),
      ...(await trainedOn(settings.model, this.#reporter)),
    ]);
    return mapValues(loaded.evalSets, (rows) => tagRows(rows, rules, trained));
  }

  async #modelOf({ model, revision }: Settings): Promise<string> {
    const key = JSON.stringify([model, revision]);
    const known = this.#models.get(key);
    if (known) return known;
    const name = weightsLabel(await findModel(model, { ...downloadEvents(this.#reporter), revision }));
    this.#models.set(key, name);
    return name;
  }

  async #rowsOf(settings: Settings): Promise<ArmRows> {
    const { data, evalData, evalSize, columns, promptTemplate } = settings;
    const rules = problemRules(settings);
    const source = [
      data,
      evalData,
      evalSize,
      columns,
      promptTemplate,
      rules,
      settings.evalEvery > 0,
      settings.algorithm.use,
    ];
    const key = toJson(source);
    const known = this.#rows.get(key);
    if (known) return known;
    const loaded = await loadRows(withSplit(settings, this.#firstReleaseSplit), this.#reporter);
    // Two arms can be paired only if they have the same rows, and agree on which of them are one problem.
    const problems = mapValues(loaded.evalSets, (rows) =>
      hashOf(unitsIn(rows, { rules }).map((unit) => unit.rows.map(promptKey))),
    );
    const found = { data: `${loaded.train.length} rows #${loaded.hash.slice(0, 16)}`, problems, loaded };
    this.#rows.set(key, found);
    return found;
  }
}
