// What a pipeline's table measures: the same problems, rewards and general text for the base and every stage.

import { mean } from "../base/arrays.js";
import { withCleanUps } from "../base/clean-up.js";
import { sha256, toJson } from "../base/json.js";
import { pick } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import type { Config } from "../config/keys.js";
import { refuseLostRows, storableConfig } from "../config/stored.js";
import { resolveConfig, type Settings } from "../config/train.js";
import { isSource } from "../data/source-schema.js";
import { promptKey } from "../data/split.js";
import type { Row } from "../data/types.js";
import { answerGreedily, greedyRequests } from "../evaluate/greedy.js";
import { measureText, readText } from "../evaluate/perplexity.js";
import type { LocalSettings } from "../rollout/local-model.js";
import { openPolicy } from "../rollout/local-model.js";
import { hasRewards, openRewards } from "../rollout/rewards.js";
import { tokenSource } from "../rollout/token-source.js";
import { loadRows } from "../train/inputs.js";
import type { Stage } from "./plan.js";
import { baseName } from "./plan.js";
import { link } from "./references.js";
import type { Measures } from "./results.js";

export const measuringKeys = [
  "evalData",
  "evalSize",
  "evalEvery",
  "columns",
  "promptTemplate",
  "rewards",
  "maxTokens",
  "device",
  "threads",
  "precision",
];

/**
 * The pipeline's own data and rewards, or if it has none, those of the last stage that has both. Data that a
 * stage writes can't be held out from the stages before it.
 */
function chooseSettings(
  defaults: Config,
  stages: readonly Stage[],
  root: string,
): Pick<HeldOutMeasure, "settings" | "needs"> {
  const policies = stages.filter(({ makes }) => makes === "policy").map(({ config }) => config);
  const candidates = [defaults, ...policies.reverse()].flatMap((own) => {
    const { evalData } = own;
    const firstSet = evalData && (isSource(evalData) ? evalData : Object.values(evalData)[0]);
    const rest = { ...pick(own, (key) => measuringKeys.includes(key)), model: baseName, algorithm: "sft" };
    return [own.data, firstSet].flatMap((data) => {
      if (data === undefined) return [];
      const { config, needs } = link({ ...rest, data, ...(firstSet ? { evalEvery: 1 } : {}) }, stages, root);
      const isWritten = [...(needs.data ?? []), ...(needs.evalData ?? [])].some(
        ({ makes }) => makes === "data",
      );
      return isWritten ? [] : [{ settings: resolveConfig(config), needs: needs.rewards ?? [] }];
    });
  });
  return candidates.find(({ settings }) => hasRewards(settings)) ?? { settings: undefined, needs: [] };
}

export class HeldOutMeasure {
  readonly #prompts: Set<string>;

  private constructor(
    /** Undefined if nothing says how to check an answer. Only perplexity is then measured. */
    readonly settings: Settings | undefined,
    /** Stages that train a reward model for it. */
    readonly needs: readonly Stage[],
    readonly sets: Record<string, Row[]>,
  ) {
    this.#prompts = new Set(Object.values(sets).flat().map(promptKey));
  }

  static async load(
    defaults: Config,
    stages: readonly Stage[],
    root: string,
    reporter: Reporter,
  ): Promise<HeldOutMeasure> {
    const { settings, needs } = chooseSettings(defaults, stages, root);
    refuseLostRows(settings ?? {});
    const sets = settings?.evalEvery
      ? (await loadRows(settings, reporter, { promptsOnly: true })).evalSets
      : {};
    return new HeldOutMeasure(settings, needs, sets);
  }

  get hash(): string {
    return sha256([...this.#prompts].sort().join("\n"));
  }

  /** All that a measure depends on, besides the model. */
  get identity(): string {
    const { rewards, maxTokens, precision } = storableConfig(this.settings ?? {});
    return sha256(JSON.stringify([rewards, maxTokens, precision, toJson(this.sets)]));
  }

  holds(row: Row): boolean {
    return this.#prompts.has(promptKey(row));
  }

  /** Greedy answers, under the prompt settings that `config` has or that its model was trained with. */
  measure(name: string, config: Config, reporter: Reporter): Promise<Measures> {
    const { settings } = this;
    return withCleanUps(async (onClose) => {
      const policy = await openPolicy(config as LocalSettings, reporter);
      onClose(() => policy.model.close());
      const { perplexity } = await measureText({
        ...policy,
        text: await readText(),
        signal: reporter.signal,
      });
      const sets: Measures["sets"] = [];
      const scorer = settings && this.#prompts.size > 0 ? await openRewards(settings) : undefined;
      if (!settings || !scorer) return { perplexity, sets };
      onClose(() => scorer.close());
      const source = tokenSource(policy.model, policy.textFormat);
      for (const [set, rows] of Object.entries(this.sets)) {
        const options = {
          scorer,
          maxTokens: settings.maxTokens,
          label: `Measuring ${name} on ${set}`,
          reporter,
        };
        const answers = await answerGreedily(source, greedyRequests(rows), options);
        sets.push({
          set,
          correct: answers.map(({ correct }) => correct),
          reward: answers.map(({ reward }) => reward),
          meanLength: mean(answers.map(({ tokens = 0 }) => tokens)),
        });
      }
      scorer.check({ final: true, whole: true });
      return { perplexity, sets };
    });
  }
}
