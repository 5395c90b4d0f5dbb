// Tells a control token from text that only spells one. Spelled tokens get a seam after their first character, so
// that neither the tokenizer nor a search for a delimiter finds them. Seams never reach a model or a user.
import { escapeRegExp } from "../base/regexp.js";

/** Two of the code points that Unicode sets aside for a program's own use. */
const seam = "\uFDD0\uFDEF";

/** Returns a function that makes plain text of every one of `tokens` in its input. */
export function defuser(tokens: readonly string[]): (text: string) => string {
  if (tokens.length === 0) return (text) => text;
  const starts = new RegExp(`(?=${tokens.map(escapeRegExp).join("|")}).`, "gsu");
  return (text) => text.replace(starts, `$&${seam}`);
}

export function withoutSeams(text: string): string {
  return text.replaceAll(seam, "");
}

/** No token spans a seam. */
export function splitAtSeams(text: string): string[] {
  return text.split(seam);
}

/** Puts `mark` before each token that was defused, in place of its seam. */
export function markDefused(text: string, mark: string): string {
  return text.replace(new RegExp(`(.)${seam}`, "gsu"), `${mark}$1`);
}
