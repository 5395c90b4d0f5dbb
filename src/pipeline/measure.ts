// What a pipeline's table measures: the same problems, rewards and general text for the base and every stage.

import { mean } from "../base/arrays.js";
import { withCleanUps } from "../base/clean-up.js";
import { sha256, toJson } from "../base/json.js";
import { pick, withoutUndefined } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import { episodePrint, ownRewards, rewardPrint } from "../config/content.js";
import { agentKeyOf, episodeSettingsOf, episodeSettingsShape } from "../config/episodes.js";
import type { Config } from "../config/keys.js";
import { problemRules, withSplit } from "../config/problem-rules.js";
import { refuseLostRows, withoutFolders } from "../config/stored.js";
import { resolveConfig, type Settings } from "../config/train.js";
import { placeholdersOf } from "../data/placeholders.js";
import type { ProblemRules } from "../data/problem.js";
import { tagRows } from "../data/problem.js";
import { isSource } from "../data/source-schema.js";
import type { SplitOptions } from "../data/split.js";
import { heldOutFilter } from "../data/split.js";
import type { Row } from "../data/types.js";
import { answerGreedily, greedyRequests, greedySource } from "../evaluate/greedy.js";
import { heldOutHashOf, trainedOn } from "../evaluate/lineage.js";
import { measureText, readText } from "../evaluate/perplexity.js";
import { Episodes } from "../rollout/episodes/episodes.js";
import type { LocalSettings } from "../rollout/local-model.js";
import { LocalSource } from "../rollout/local-model.js";
import { hasRewards, openRewards } from "../rollout/rewards.js";
import { rememberedPrompt } from "../store/find-model.js";
import { columnOf } from "../text/prompt-template.js";
import { loadRows } from "../train/inputs.js";
import { isPlaceholder } from "../verify/spec.js";
import { leavesOf, storableSpec } from "../verify/stored-spec.js";
import { readPipeline } from "./folder.js";
import type { Stage } from "./plan.js";
import { baseName } from "./plan.js";
import { link } from "./references.js";
import type { Measures } from "./results.js";

export const measuringKeys = [
  "evalData",
  "evalSize",
  "evalEvery",
  "columns",
  "splitBy",
  "promptTemplate",
  "rewards",
  "maxTokens",
  "device",
  "threads",
  "precision",
  ...Object.keys(episodeSettingsShape),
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
  // If any stage trains on episodes, every model is measured on them.
  const played = episodeSettingsOf(policies.findLast(agentKeyOf) ?? {});
  const candidates = [defaults, ...policies.reverse()].flatMap((given) => {
    const own = agentKeyOf(given) ? given : { ...given, ...played };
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
  private constructor(
    /** Undefined if nothing says how to check an answer. Only perplexity is then measured. */
    readonly settings: Settings | undefined,
    /** Stages that train a reward model for it. */
    readonly needs: readonly Stage[],
    readonly sets: Record<string, Row[]>,
    readonly split: SplitOptions & { rules: ProblemRules },
  ) {}

  static async load(
    defaults: Config,
    stages: readonly Stage[],
    root: string,
    reporter: Reporter,
  ): Promise<HeldOutMeasure> {
    const firstReleaseSplit = readPipeline(root)?.firstReleaseSplit;
    const { settings, needs } = chooseSettings(defaults, stages, root);
    refuseLostRows(settings ?? {});
    const sets = settings?.evalEvery
      ? (await loadRows(withSplit(settings, firstReleaseSplit), reporter, { promptsOnly: true })).evalSets
      : {};
    return new HeldOutMeasure(settings, needs, sets, {
      rules: problemRules(settings ?? {}),
      firstReleaseSplit,
    });
  }

  get hash(): string {
    return heldOutHashOf(Object.values(this.sets).flat());
  }

  /** All that a measure depends on, besides the model. Undefined if the rewards were given in code, and not again. */
  get identity(): string | undefined {
    const { settings } = this;
    const rewards = settings
      ? [...settings.rewards, ...ownRewards(settings).flatMap(([, specs]) => specs)]
      : [];
    if (rewards.flatMap(leavesOf).some(({ use }) => isPlaceholder(use))) return undefined;
    // A reward model that a stage trains is not there at first, and changes only with its stage.
    const prints = rewards.map((spec) =>
      leavesOf(spec).some(({ use }) => use === "model")
        ? withoutFolders({ rewards: [storableSpec(spec)] })
        : rewardPrint(spec),
    );
    const parts = [prints, settings?.maxTokens, settings?.precision, settings?.splitBy, this.sets];
    if (!settings || !agentKeyOf(settings)) return sha256(toJson(parts));
    return Object.values(episodeSettingsOf(settings)).some(isPlaceholder)
      ? undefined
      : sha256(toJson([...parts, episodePrint(settings)]));
  }

  /** A stage's rows, without those that would spoil a held-out problem. `rules` are the stage's own. */
  usable(rows: Row[], rules: ProblemRules): Row[] {
    return heldOutFilter(Object.values(this.sets), this.split, rules)(rows);
  }

  /** A stage's template may read columns of its own data. Held-out rows that lack them get the pipeline's template. */
  #withFittingTemplate(given: LocalSettings): LocalSettings {
    const columns = placeholdersOf(given.promptTemplate ?? "");
    const fits = Object.values(this.sets)
      .flat()
      .every((row) => columns.every((name) => columnOf(row, name) !== undefined));
    return fits ? given : { ...given, promptTemplate: this.settings?.promptTemplate };
  }

  /** Greedy answers, under the prompt settings that `config` has or that its model was trained with. */
  measure(name: string, config: Config, reporter: Reporter): Promise<Measures> {
    const { settings } = this;
    return withCleanUps(async (onClose) => {
      // Under a stage's prompt the base gets just that, even if it is a run that remembers another.
      const remembered = name.startsWith(`${baseName}:`) ? {} : rememberedPrompt(String(config.model));
      const given = this.#withFittingTemplate({
        ...remembered,
        ...withoutUndefined(config),
      } as LocalSettings);
      const policy = await (await LocalSource.find(given, reporter)).open();
      onClose(() => policy.model.close());
      const { perplexity } = await measureText({
        ...policy,
        text: await readText(),
        signal: reporter.signal,
      });
      const sets: Measures["sets"] = [];
      const scorer = settings && Object.keys(this.sets).length > 0 ? await openRewards(settings) : undefined;
      const { prompt } = policy;
      if (!settings || !scorer) return { perplexity, sets, prompt };
      const trained = await trainedOn(config.model, reporter);
      onClose(() => scorer.close());
      const episodes = await Episodes.open({ ...episodeSettingsOf(settings), ...prompt }, reporter, onClose);
      const source = greedySource(policy.model, policy.textFormat, episodes);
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
          tags: tagRows(rows, this.split.rules, trained),
          correct: answers.map(({ correct }) => correct),
          reward: answers.map(({ reward }) => reward),
          meanLength: mean(answers.map(({ tokens = 0 }) => tokens)),
          readings: answers.map(({ answer, truncated }) => ({ answer, truncated })),
        });
      }
      scorer.check({ final: true, whole: true });
      return { perplexity, sets, prompt };
    });
  }
}
