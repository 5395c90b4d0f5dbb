// Which traits became much more or less common. Shares are over problems, and no two habits rest on the same text.

import { at, mean, range, sum } from "../../base/arrays.js";
import { fisherTail } from "../../stats/distributions.js";
import type { Habit } from "../../stats/habits.js";
import { problemMeans } from "../../stats/problems.js";
import type { Reading, Span, Trait } from "./answers.js";
import { endMark, startMark } from "./answers.js";
import { callTraits } from "./calls.js";
import { phraseTraits } from "./phrases.js";
import { shapeTraits } from "./shapes.js";

export interface Sides<Item> {
  before: readonly Item[];
  after: readonly Item[];
}

export interface Change extends Pick<Habit, "before" | "after" | "problems" | "asked"> {
  trait: Trait;
  /** The answers that have it and are counted in its share, on the side where it is commoner. */
  holders: Reading[];
}

const leastChange = 0.2;
/** Far below 0.05, since hundreds of phrases are tried. */
const significance = 5e-4;
const mostPhrases = { risen: 4, fallen: 2 };

function isPhrase({ kind }: Trait): boolean {
  return ["opening", "ending", "phrase"].includes(kind);
}

type Shares = Pick<Change, "before" | "after" | "problems" | "holders">;

/** Undefined unless the change is large, and more than chance. */
function changeIn(sides: Sides<Reading>, holds: ReadonlySet<Reading>): Shares | undefined {
  const [was, is] = [sides.before, sides.after].map((side) =>
    problemMeans(side, (one) => holds.has(one)),
  ) as [number[], number[]];
  const [before, after] = [mean(was), mean(is)];
  if (!(Math.abs(after - before) >= leastChange)) return undefined;
  const counts = (shares: number[]): Parameters<typeof fisherTail>[0] => ({
    successes: Math.round(sum(shares)),
    trials: shares.length,
  });
  const [more, fewer] = after > before ? [is, was] : [was, is];
  if (fisherTail(counts(more), counts(fewer)) >= significance) return undefined;
  const holders = (after > before ? sides.after : sides.before).filter((one) => holds.has(one));
  return { before, after, problems: is.length, holders };
}

function changeOf(trait: Trait, sides: Sides<Reading>, holds: ReadonlySet<Reading>): Change | undefined {
  // Most traits end here, before the cost of reading what each prompt asks for.
  const isRare = (side: readonly Reading[]): boolean => mean(side.map((one) => Number(holds.has(one)))) < 0.1;
  if (isRare(sides.before) && isRare(sides.after)) return undefined;
  const asking = new Set([...sides.before, ...sides.after].filter((one) => trait.isAsked(one)));
  const [before, after] = [sides.before, sides.after].map((side) => side.filter((one) => !asking.has(one)));
  const unasked = before && after && changeIn({ before, after }, holds);
  if (unasked) return { ...unasked, trait, asked: false };
  const overall = changeIn(sides, holds);
  const isAsked = overall && mean(overall.holders.map((one) => Number(asking.has(one)))) >= 0.5;
  return isAsked ? { ...overall, trait, asked: true } : undefined;
}

/** Which of each answer's pieces belong to a habit already. */
class Claims {
  readonly #taken = new Map<Reading, Set<number>>();

  /** Whether the answer has the trait somewhere that no habit has claimed. */
  isFree(trait: Trait, reading: Reading): boolean {
    const taken = this.#taken.get(reading);
    const isClear = ([from, to]: Span): boolean =>
      !taken || range(to - from).every((place) => !taken.has(from + place));
    return trait.spans?.(reading).some(isClear) ?? trait.has(reading);
  }

  claim(trait: Trait, reading: Reading): void {
    const places = (trait.spans?.(reading) ?? []).flatMap(([from, to]) =>
      range(to - from).map((place) => from + place),
    );
    const ofText = places.filter((place) => ![startMark, endMark].includes(at(reading.pieces, place)));
    this.#taken.set(reading, new Set([...(this.#taken.get(reading) ?? []), ...ofText]));
  }
}

export function findChanges(sides: Sides<Reading>): Change[] {
  const all = [...sides.before, ...sides.after];
  const claims = new Claims();
  const found: (Change & { holds: Set<Reading> })[] = [];
  const traits = [
    ...callTraits(all),
    ...shapeTraits(sides.before, sides.after),
    ...phraseTraits(sides.before, sides.after),
  ];
  for (const trait of traits) {
    // What no other habit has claimed must be a change by itself. The shares that are shown count all of it.
    if (!changeOf(trait, sides, new Set(all.filter((reading) => claims.isFree(trait, reading))))) continue;
    const holds = new Set(all.filter((reading) => trait.has(reading)));
    const change = changeOf(trait, sides, holds);
    if (!change) continue;
    for (const reading of holds) claims.claim(trait, reading);
    const alike = found.filter((other) => isPhrase(other.trait) === isPhrase(trait));
    const rose = change.after > change.before;
    const isSpare = isPhrase(trait)
      ? alike.filter(({ before, after }) => after > before === rose).length >=
        mostPhrases[rose ? "risen" : "fallen"]
      : alike.some(
          (other) =>
            other.trait.kind === trait.kind && all.every((one) => other.holds.has(one) === holds.has(one)),
        );
    if (!isSpare) found.push({ ...change, holds });
  }
  return found;
}
