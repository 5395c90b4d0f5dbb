import { textCalibrationLoss, voteCalibrationLoss } from "./calibration-loss.js";
import { collapse } from "./collapse.js";
import { divergence } from "./divergence.js";
import type { Detector } from "./evidence.js";
import { taskForgetting, textForgetting } from "./forgetting.js";
import { formatHacking, guessing, unsoundReasoning } from "./format-hacking.js";
import { lengthGaming } from "./length-gaming.js";
import { memorisedTemplates } from "./memorised-templates.js";
import { modeCollapse } from "./mode-collapse.js";
import { littleSignal, noSignal } from "./no-signal.js";
import { overOptimisation } from "./over-optimisation.js";

/** By the `kind` under which a run stores the warning. */
export const detectors = {
  "no-signal": noSignal,
  collapse,
  divergence,
  "little-signal": littleSignal,
  "over-optimisation": overOptimisation,
  "format-hacking": formatHacking,
  guessing,
  "unsound-reasoning": unsoundReasoning,
  "memorised-templates": memorisedTemplates,
  "length-gaming": lengthGaming,
  "mode-collapse": modeCollapse,
  "calibration-loss:votes": voteCalibrationLoss,
  "calibration-loss:text": textCalibrationLoss,
  "forgetting:text": textForgetting,
  "forgetting:task": taskForgetting,
} satisfies Record<string, Detector>;

/** These follow from a collapse, and their advice, such as a warm start, would not fit it. */
export const symptomsOfCollapse = ["little-signal", "length-gaming", "mode-collapse"];
