import type { BuiltIn } from "./built-in.js";
import { codeReward } from "./code/index.js";
import { commandReward } from "./command/index.js";
import { ifevalReward } from "./ifeval/index.js";
import { mathReward } from "./math/index.js";
import { choiceReward } from "./rewards/choice.js";
import { countdownReward } from "./rewards/countdown.js";
import { exactReward } from "./rewards/exact.js";
import { jsonSchemaReward } from "./rewards/json-schema.js";
import { judgeReward } from "./rewards/judge.js";
import { languageReward } from "./rewards/language.js";
import { lengthReward } from "./rewards/length.js";
import { repetitionReward } from "./rewards/repetition.js";
import { thinkFormatReward } from "./rewards/think-format.js";
import { sqlReward } from "./sql/index.js";
import { stepsReward } from "./steps/index.js";
import { toolCallReward } from "./tool-call/index.js";
import { traceReward } from "./trace/index.js";

/** Every reward that a config can name and that works without a model. */
export const builtIns: ReadonlyMap<string, BuiltIn> = new Map<string, BuiltIn>([
  ["math", mathReward],
  ["exact", exactReward],
  ["choice", choiceReward],
  ["countdown", countdownReward],
  ["code", codeReward],
  ["command", commandReward],
  ["sql", sqlReward],
  ["tool-call", toolCallReward],
  ["ifeval", ifevalReward],
  ["json-schema", jsonSchemaReward],
  ["think-format", thinkFormatReward],
  ["language", languageReward],
  ["length", lengthReward],
  ["repetition", repetitionReward],
  ["trace", traceReward],
  ["steps", stepsReward],
  ["judge", judgeReward],
]);

/** Names that a config may use, but whose code needs tensors. The caller hands it to `createScorer`. */
export const injectedNames: readonly string[] = ["model"];
