// The gold answer of a row, which may be a value, a list, or a whole worked solution.
import { structured } from "../cells.js";
import { withoutLayout } from "../expression/notation.js";
import { type Answer, readAnswer } from "./answer.js";
import { extract } from "./extract.js";
import { markersIn } from "./markers.js";

const MAX_GOLD = 2000;
/** As in `24 (or 4!)`. */
const OTHER_FORM = /\s*(?:\(\s*(?:or|\\text\{\s*or\s*\})|\\text\{\s*\(or\s*\})\s(.{1,100})\)$/;
const MISSING = /^(?:nan|null|n\/a|#n\/a|\[invalid\]|\[object object\])$/i;

function isBalanced(text: string): boolean {
  const braces = text.replace(/\\./g, "");
  return braces.split("{").length === braces.split("}").length;
}

function goldText(gold: unknown): string | undefined {
  if (typeof gold === "number") return Number.isFinite(gold) ? String(gold) : undefined;
  if (typeof gold === "bigint" || typeof gold === "boolean") return String(gold);
  if (typeof gold !== "string") return undefined;
  // Escaped twice, as when JSON is written out as text.
  const text =
    /\\\\[a-z]{2}/.test(gold) && !/(?<!\\)\\[a-z]/.test(gold) ? gold.replaceAll("\\\\", "\\") : gold;
  if (markersIn(text).length === 0) return text.trim();
  const found = extract(text, { prompt: "", wantsWords: false, truncated: false });
  if (!found?.marked) return undefined;
  // A reference solution is not hedging when it names a rejected value beside its box.
  const boxed = found.parts.filter((part) => found.boxes.includes(part));
  return [...new Set(boxed.length > 0 ? boxed : found.parts)].join(", ");
}

/** A list of strings that a CSV file holds as text is a list too. `[1, 2]` is left to be an interval. */
export function partsOf(gold: unknown): unknown[] {
  const value = typeof gold === "string" && /^\[["']/.test(gold) ? structured(gold) : gold;
  return Array.isArray(value) ? value : [value];
}

/** A list is the parts of one answer. Undefined if there is nothing usable to compare with. */
export function readGold(gold: unknown): Answer | undefined {
  if (typeof gold === "string" && /^\d+$/.test(gold)) return readAnswer(gold, "gold");
  const texts = partsOf(gold).slice(0, MAX_GOLD).map(goldText);
  const usable = (text: string | undefined): boolean =>
    !!text &&
    !MISSING.test(text) &&
    (text.length > MAX_GOLD
      ? /^-?\d+$/.test(text)
      : isBalanced(text) && /[\p{L}\p{N}∞∅]|\\\{/u.test(withoutLayout(text).replace(/\\text\w*/g, "")));
  return texts.length > 0 && texts.every(usable)
    ? readAnswer(texts.join(", ").replace(OTHER_FORM, " or $1"), "gold")
    : undefined;
}
