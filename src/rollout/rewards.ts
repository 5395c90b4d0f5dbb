// The scorer of every command that may run a model: the built-in rewards, and `model` beside them.

import { z } from "zod";
import type { OnClose } from "../base/clean-up.js";
import type { Reporter } from "../base/progress.js";
import {
  type EpisodeSettings,
  isWorkspace,
  withEnvironmentReward,
  withWorkspaceOptions,
} from "../config/episodes.js";
import { isMix, setsOf } from "../config/mix.js";
import type { Settings } from "../config/train.js";
import type { DeviceSettings } from "../tensor/device.js";
import { type BuiltIn, defineBuiltIn } from "../verify/built-in.js";
import { commandReward } from "../verify/command/index.js";
import { describeFaults, failuresOf } from "../verify/faults.js";
import { createScorer, type Scorer } from "../verify/scorer.js";
import type { RewardSpec } from "../verify/spec.js";
import { loadAgentKey } from "./episodes/open-driver.js";
import type { Changes } from "./episodes/workspace.js";
import type { MixScorer } from "./mix-scorer.js";
import { openMixScorer } from "./mix-scorer.js";

const modelRewardSchema = z.object({
  model: z.string("name the run of a reward-model, orm or prm").min(1),
  /** What the weights were trained as. A run says so itself. */
  kind: z.enum(["reward-model", "orm", "prm"]).optional(),
  /** How a PRM's steps make one score. Default: the run's own. */
  reduce: z.enum(["min", "product", "last"]).optional(),
});

/** The rewards that need the engine, which is loaded only if one of them is used. */
export function engineRewards(device: Partial<DeviceSettings> = {}): Record<string, BuiltIn> {
  const model = defineBuiltIn({
    options: modelRewardSchema,
    runs: "async",
    create: async (options) => (await import("./model-reward.js")).openModelReward(options, device),
  });
  return { model };
}

/** The `command` reward of a workspace's episodes, which tests the files that an episode left and not its reply. */
const workspaceCommand = defineBuiltIn({
  ...commandReward,
  async create(options) {
    const check = await commandReward.create(options);
    if (!("score" in check) || !options.patch) return check;
    const { asPatch } = await import("./episodes/workspace.js");
    const changesIn = (result: unknown): Changes => (result as { files?: Changes } | undefined)?.files ?? {};
    return {
      ...check,
      score: (input) => check.score({ ...input, response: asPatch(changesIn(input.result)) }),
    };
  },
});

export type ScorerSettings = Partial<DeviceSettings> & Pick<EpisodeSettings, "environment">;

export async function openScorer(specs: readonly RewardSpec[], settings: ScorerSettings): Promise<Scorer> {
  const extra = engineRewards(settings);
  const environment = settings.environment && (await loadAgentKey("environment", settings));
  if (!isWorkspace(environment)) return createScorer(withEnvironmentReward(specs, settings), { extra });
  return createScorer(withWorkspaceOptions(specs, environment), {
    extra: { ...extra, command: workspaceCommand },
  });
}

/** Undefined if the config has no rewards. */
export async function openRewards(settings: Settings): Promise<Scorer | MixScorer | undefined> {
  const { data, rewards } = settings;
  if (isMix(data))
    return openMixScorer(setsOf(data, rewards), rewards, (specs) => openScorer(specs, settings));
  return rewards.length > 0 ? openScorer(rewards, settings) : undefined;
}

export function hasRewards({ data, rewards }: Settings): boolean {
  return rewards.length > 0 || (isMix(data) && setsOf(data, rewards).some((set) => set.rewards));
}

/** Opens each list of rewards once, however often it is asked for, and has it closed when the job ends. */
export class Scorers {
  readonly #opened = new Map<readonly RewardSpec[], Scorer>();
  readonly #settings: ScorerSettings;
  readonly #onClose: OnClose;

  constructor(settings: ScorerSettings, onClose: OnClose) {
    this.#settings = settings;
    this.#onClose = onClose;
  }

  async open(specs: readonly RewardSpec[]): Promise<Scorer> {
    const known = this.#opened.get(specs);
    if (known) return known;
    const scorer = await openScorer(specs, this.#settings);
    this.#onClose(() => scorer.close());
    this.#opened.set(specs, scorer);
    return scorer;
  }

  /** Warns of each reward's faults. Throws if a reward hardly ever worked. */
  reportFaults({ onWarning }: Reporter): void {
    for (const scorer of this.#opened.values()) {
      scorer.check({ final: true, whole: true });
      for (const faults of scorer.faults) if (failuresOf(faults) > 0) onWarning?.(describeFaults(faults));
    }
  }
}
