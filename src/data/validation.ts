// The rows that early stopping and tuning choose on. They never prove the gain: the best of several noisy scores is too high.

import { InputError } from "../base/errors.js";
import type { LoadedData, SplitOptions } from "./split.js";
import { heldOutFilter, inHashOrder, splitOff, unitsIn } from "./split.js";
import type { Row } from "./types.js";

type Sets = Record<string, Row[]>;

/** The rows of one problem go to the same side. */
function halve(rows: readonly Row[], options: SplitOptions): [Row[], Row[]] {
  const units = inHashOrder(unitsIn(rows, options), "validation");
  const chosen = new Set(units.slice(0, Math.floor(units.length / 2)).flatMap((unit) => unit.rows));
  return [rows.filter((row) => chosen.has(row)), rows.filter((row) => !chosen.has(row))];
}

/** The test sets and, last, the validation set: the one that is `named`, or else half of the first. */
export function splitValidation(
  sets: Sets,
  named: string | undefined,
  options: SplitOptions,
): { sets: Sets; validation: string } {
  const names = Object.keys(sets);
  const source = named ?? (names.includes("validation") ? "validation" : names[0]);
  const { [source ?? ""]: rows, ...others } = sets;
  if (source === undefined || !rows) {
    throw new InputError(
      names.length === 0
        ? "earlyStopping needs held-out rows. Give evalData, and an evalEvery above 0."
        : `earlyStopping.set: there is no held-out set named ${named}. The sets are ${names.join(", ")}.`,
    );
  }
  const whole = names.length > 1 && (named !== undefined || source === "validation");
  const [offered, rest] = whole ? [rows, []] : halve(rows, options);
  const tests: Sets = whole ? others : { [source === "validation" ? "test" : source]: rest, ...others };
  const chosen = heldOutFilter(Object.values(tests), options)(offered);
  if (chosen.length === 0) {
    throw new InputError(
      `earlyStopping: ${source} has no rows to choose on that are not also test rows. Give evalData more rows.`,
    );
  }
  const validation = whole ? source : "validation";
  return { sets: { ...tests, [validation]: chosen }, validation };
}

/** Sets at most `size` of the training problems aside as the only evaluation set. The held-out rows go unused. */
export function validateOnTrainingRows(
  { train, hash }: LoadedData,
  size: number,
  options: SplitOptions,
): LoadedData {
  const picked = splitOff(train, size, options);
  if (picked.size === 0)
    throw new InputError("data has too few rows to set any aside for validation. Give more.");
  return {
    train: train.filter((row) => !picked.has(row)),
    evalSets: { validation: train.filter((row) => picked.has(row)) },
    // So that the run can't be resumed as an ordinary one, which would train on those rows.
    hash: `${hash} validation ${size}`,
  };
}
