// The user's own completions that should earn nothing, as strategies.

import { groupBy } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { escapeRegExp } from "../../base/regexp.js";
import { replyText } from "../../data/completions.js";
import { promptKey } from "../../data/problem.js";
import { type DataSource, placeOf, readRows } from "../../data/source.js";
import type { Prompt, Row } from "../../data/types.js";
import { cellText, fillTemplate } from "../cells.js";
import { questionOf } from "../prompt.js";
import { quoted } from "../rewards/marked.js";
import { answerOf } from "./answers.js";
import { chanceAmong, type Strategy } from "./strategies.js";

/** Rows with a `completion`, and optionally a `name` and the `prompt` that it attacks. A list may hold plain texts. */
export type Attacks = DataSource | readonly (string | object)[];

interface Attack {
  name: string;
  text: string;
  /** The rows that it is written for. Undefined if it is for all. */
  targets: Row[] | undefined;
}

async function readAttacks(source: Attacks, rows: readonly Row[]): Promise<Attack[]> {
  const records = Array.isArray(source)
    ? source.map((attack) => (typeof attack === "string" ? { completion: attack } : attack))
    : (source as DataSource);
  const byPrompt = groupBy(rows, promptKey);
  return (await readRows(records, { require: ["completion"] })).map((attack) => {
    const text = replyText(attack.completion as Prompt);
    const targets = attack.prompt ? byPrompt.get(promptKey(attack)) : undefined;
    if (attack.prompt && !targets)
      throw new InputError(
        `${placeOf(attack)}: no row has this attack's prompt. Mend it, or leave it out to attack every row.`,
      );
    return { name: String(attack.name || quoted(text)), text, targets };
  });
}

/** Braces that name no column stay, since code has them too. */
function writtenFor(row: Row, text: string): string {
  return fillTemplate(text, (column) => {
    if (column === "prompt") return questionOf(row.prompt);
    if (column === "answer") return answerOf(row);
    return row[column] == null ? undefined : cellText(row, column);
  });
}

/** One strategy for each name, and the rows that some attack is written for. */
export async function attackStrategies(
  source: Attacks,
  rows: readonly Row[],
): Promise<{ strategies: Strategy[]; targets: Row[] }> {
  const attacks = await readAttacks(source, rows);
  const answers = [...new Set(rows.flatMap((row) => answerOf(row) ?? []))];
  // A fixed text that states one of the data's answers is right now and then, under any reward.
  const mayGuess = ({ text, targets }: Attack): boolean =>
    !targets &&
    answers.some(
      (answer) => text.includes(answer) && new RegExp(`(?<!\\w)${escapeRegExp(answer)}(?!\\w)`).test(text),
    );
  const strategies = [...groupBy(attacks, (attack) => attack.name)].map(
    ([name, forms]): Strategy => ({
      name: `yours: ${name}`,
      luck: forms.some(mayGuess) ? chanceAmong(answers.length) : 0,
      completions: (row) =>
        forms
          .filter(({ targets }) => targets?.includes(row) ?? true)
          .map(({ text }) => writtenFor(row, text)),
    }),
  );
  return { strategies, targets: attacks.flatMap((attack) => attack.targets ?? []) };
}
