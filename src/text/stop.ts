// Stop strings: noticing one while sampling, and cutting the text at it afterwards.
import type { Tokenizer } from "./tokenizer.js";

type Stop = string | readonly string[] | undefined;

export function stopStrings(stop: Stop): string[] {
  return [stop ?? []].flat();
}

/** The text before the first stop string. */
export function cutAtStop(text: string, stop: Stop): string {
  const starts = stopStrings(stop).map((string) => text.indexOf(string));
  return text.slice(0, Math.min(text.length, ...starts.filter((start) => start >= 0)));
}

/** How many of the last characters could be the start of one of `strings`. */
export function undecided(text: string, strings: readonly string[]): number {
  const longest = Math.max(0, ...strings.map(({ length }) => length - 1));
  for (let length = Math.min(longest, text.length); length > 0; length--) {
    const tail = text.slice(-length);
    if (strings.some((string) => string.startsWith(tail))) return length;
  }
  return 0;
}

/**
 * For one completion: call the result with each sampled id in turn, and it says whether that token completes a
 * stop string. Its cost does not grow with the completion.
 */
export function stopDetector(tokenizer: Tokenizer, stop: Stop): (id: number) => boolean {
  const strings = stopStrings(stop);
  if (strings.length === 0) return () => false;
  const longest = Math.max(...strings.map(({ length }) => length));
  const stream = tokenizer.textStream();
  let tail = "";
  return (id) => {
    tail = tail.slice(-longest) + stream.push(id);
    return strings.some((string) => tail.includes(string));
  };
}
