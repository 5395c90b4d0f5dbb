// Typed ways to write specs in code. Each returns a plain object, the same that a config file would hold.
import type { z } from "zod";
import { isRecord } from "../base/objects.js";
import type { Row } from "../data/types.js";
import type { BuiltIn } from "./built-in.js";
import type { codeReward } from "./code/index.js";
import type { commandReward } from "./command/index.js";
import type { ifevalReward } from "./ifeval/index.js";
import type { mathReward } from "./math/index.js";
import type { choiceReward } from "./rewards/choice.js";
import type { countdownReward } from "./rewards/countdown.js";
import type { exactReward } from "./rewards/exact.js";
import type { jsonSchemaReward } from "./rewards/json-schema.js";
import type { judgeReward } from "./rewards/judge.js";
import type { languageReward } from "./rewards/language.js";
import type { lengthReward } from "./rewards/length.js";
import type { repetitionReward } from "./rewards/repetition.js";
import type { thinkFormatReward } from "./rewards/think-format.js";
import type { EnsembleName, RewardOptions, RewardSpec } from "./spec.js";
import type { sqlReward } from "./sql/index.js";
import type { stepsReward } from "./steps/index.js";
import type { toolCallReward } from "./tool-call/index.js";
import type { traceReward } from "./trace/index.js";
import type { GroupRewardFunction, RewardFunction } from "./types.js";

type OptionsOf<Reward extends Pick<BuiltIn, "options">> = RewardOptions & z.input<Reward["options"]>;
/** The argument may be left out unless the reward has an option without a default. */
type Builder<Options> = <R = Row>(
  ...args: object extends Options ? [options?: Options] : [options: Options]
) => RewardSpec<R>;

function builder<Reward extends Pick<BuiltIn, "options">>(use: string): Builder<OptionsOf<Reward>> {
  return (...[options]) => ({ ...options, use });
}

export const math = builder<typeof mathReward>("math");
export const exact = builder<typeof exactReward>("exact");
export const choice = builder<typeof choiceReward>("choice");
export const countdown = builder<typeof countdownReward>("countdown");
export const code = builder<typeof codeReward>("code");
export const command = builder<typeof commandReward>("command");
export const sql = builder<typeof sqlReward>("sql");
export const toolCall = builder<typeof toolCallReward>("tool-call");
export const ifeval = builder<typeof ifevalReward>("ifeval");
export const jsonSchema = builder<typeof jsonSchemaReward>("json-schema");
export const thinkFormat = builder<typeof thinkFormatReward>("think-format");
export const language = builder<typeof languageReward>("language");
export const length = builder<typeof lengthReward>("length");
export const repetition = builder<typeof repetitionReward>("repetition");
export const trace = builder<typeof traceReward>("trace");
export const steps = builder<typeof stepsReward>("steps");
export const judge = builder<typeof judgeReward>("judge");

interface EnsembleBuilder {
  <R = Row>(members: readonly RewardSpec<R>[], options?: RewardOptions): RewardSpec<R>;
  <R = Row>(...members: RewardSpec<R>[]): RewardSpec<R>;
}

function ensemble(use: EnsembleName): EnsembleBuilder {
  return (...args: unknown[]) => {
    const [first, options] = args;
    return Array.isArray(first) ? { ...(isRecord(options) && options), use, of: first } : { use, of: args };
  };
}

/** 1 if every member passes. */
export const all = ensemble("all");
/** 1 if some member passes. */
export const any = ensemble("any");
/** 1 if more than half of the members pass. */
export const majority = ensemble("majority");
/** The lowest of the members' scores. */
export const min = ensemble("min");

/** Picks a reward by the value of a column. A row with no case and no `otherwise` gets nothing from it. */
export function route<R = Row>(
  options: RewardOptions & {
    column: string;
    cases: Record<string, RewardSpec<R>>;
    otherwise?: RewardSpec<R>;
  },
): RewardSpec<R> {
  return { ...options, use: "route" };
}

/** A function of your own, with options such as its weight. */
export function reward<R = Row>(use: RewardFunction<R>, options: RewardOptions = {}): RewardSpec<R> {
  return { ...options, use };
}

/** A function that scores a prompt's completions together. */
export function group<R = Row>(use: GroupRewardFunction<R>, options: RewardOptions = {}): RewardSpec<R> {
  return { ...options, use, group: true };
}
