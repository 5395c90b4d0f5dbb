// The rows that early stopping chooses on. They never prove the gain: the best of several noisy scores is too high.

import { groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { deriveSeed } from "../base/random.js";
import { promptKey } from "./split.js";
import type { Row } from "./types.js";

type Sets = Record<string, Row[]>;

/** Rows that ask the same thing go to the same side. */
function halve(rows: readonly Row[]): [Row[], Row[]] {
  const keys = [...groupBy(rows, promptKey).keys()].sort(
    (a, b) => deriveSeed("validation", a) - deriveSeed("validation", b),
  );
  const chosen = new Set(keys.slice(0, Math.floor(keys.length / 2)));
  return [
    rows.filter((row) => chosen.has(promptKey(row))),
    rows.filter((row) => !chosen.has(promptKey(row))),
  ];
}

/** The test sets and, last, the validation set: the one that is `named`, or else half of the first. */
export function splitValidation(sets: Sets, named: string | undefined): { sets: Sets; validation: string } {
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
  const [offered, rest] = whole ? [rows, []] : halve(rows);
  const tests: Sets = whole ? others : { [source === "validation" ? "test" : source]: rest, ...others };
  const reported = new Set(Object.values(tests).flat().map(promptKey));
  const chosen = offered.filter((row) => !reported.has(promptKey(row)));
  if (chosen.length === 0) {
    throw new InputError(
      `earlyStopping: ${source} has no rows to choose on that are not also test rows. Give evalData more rows.`,
    );
  }
  const validation = whole ? source : "validation";
  return { sets: { ...tests, [validation]: chosen }, validation };
}
