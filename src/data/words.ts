// A text's words, and what an answer copies from its prompt.

export function wordsOf(text: string): string[] {
  return text.match(/[\p{L}\p{N}_][\p{L}\p{M}\p{N}_]*/gu) ?? [];
}

export function lowerWords(text: string): string[] {
  return wordsOf(text.toLowerCase());
}

/** Fewer words in a row are shared by chance, as when an answer names its subject. */
export const leastCopied = 6;

/** The runs of `words`, each from its first to before its last, that come in the same order in `source`. */
export function copiedRuns(
  words: readonly string[],
  source: readonly string[],
): [from: number, to: number][] {
  const runAt = (list: readonly string[], from: number): string =>
    list.slice(from, from + leastCopied).join(" ");
  const known = new Set(source.slice(leastCopied - 1).map((_, from) => runAt(source, from)));
  const vocabulary = new Set(source);
  const runs: [number, number][] = [];
  for (let from = 0; from + leastCopied <= words.length; from++) {
    if (!vocabulary.has(words[from] ?? "") || !known.has(runAt(words, from))) continue;
    const last = runs.at(-1);
    if (last && last[1] >= from) last[1] = from + leastCopied;
    else runs.push([from, from + leastCopied]);
  }
  return runs;
}
