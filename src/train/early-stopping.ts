// Choosing the best checkpoint, by its score on the validation rows.

import { InputError } from "../base/errors.js";
import { earlyStoppingSchema, optionsOf } from "../config/watching.js";
import type { SplitOptions } from "../data/split.js";
import type { Row } from "../data/types.js";
import { splitValidation } from "../data/validation.js";
import type { BestCheckpoint, Evaluation } from "../store/run-records.js";
import type { Method, MethodContext } from "./method.js";

type Sets = Record<string, Row[]>;

export interface EarlyStopping {
  /** The test sets, and last the validation set. */
  sets: Sets;
  validation: string;
  /** Undefined before the first evaluation. */
  best(evaluations: readonly Evaluation[]): BestCheckpoint | undefined;
}

export function planEarlyStopping(
  sets: Sets,
  method: Pick<Method, "generates" | "measure">,
  { settings, scorer }: Pick<MethodContext, "settings" | "scorer">,
  split: SplitOptions,
): EarlyStopping | undefined {
  const options = optionsOf(earlyStoppingSchema, settings.earlyStopping);
  if (!options) return undefined;
  const divided = splitValidation(sets, options.set, split);
  const available = [
    ...(scorer && method.generates ? ["accuracy", "reward"] : []),
    ...(method.measure ? ["loss"] : []),
    ...(method.measure && settings.algorithm.use !== "sft" ? ["agreement"] : []),
  ];
  const { measure = available.includes("accuracy") ? "accuracy" : "loss", patience, minGain } = options;
  if (!available.includes(measure)) {
    throw new InputError(`earlyStopping.measure: this run has no ${measure}. Use ${available.join(" or ")}.`);
  }
  // Accuracy can sit at 0 while the model is plainly getting better, so loss or reward breaks a tie.
  const beats = ({ metrics: now }: Evaluation, { metrics: best }: Evaluation): boolean => {
    const gain = (key: string): number => (key === "loss" ? -1 : 1) * (Number(now[key]) - Number(best[key]));
    return gain(measure) > minGain || (gain(measure) === 0 && (gain("loss") || gain("reward")) > minGain);
  };
  return {
    ...divided,
    best(evaluations) {
      const own = evaluations.filter(({ set }) => set === divided.validation);
      if (own.length === 0) return undefined;
      const best = own.reduce((leader, next) => (beats(next, leader) ? next : leader));
      const value = best.metrics[measure];
      if (value === undefined) {
        throw new InputError(
          `earlyStopping.measure: no row of ${best.set} gives a ${measure}. Mend its rows.`,
        );
      }
      const stale = own.length - 1 - own.indexOf(best);
      return {
        step: best.step,
        set: best.set,
        rows: best.rows,
        measure,
        value,
        patienceSpent: stale >= patience,
      };
    },
  };
}
