// Finds the answers that a response marks as such. Every scan is linear in the length of the text.

export interface Mark {
  text: string;
  /** Where its marker starts. */
  index: number;
}

/** For each marker, what `read` takes from the text between it and the next. */
function after(text: string, marker: RegExp, read: (rest: string) => string | undefined): Mark[] {
  const found = [...text.matchAll(marker)];
  return found.flatMap(({ 0: written, index }, place) => {
    const answer = read(text.slice(index + written.length, found[place + 1]?.index))?.trim();
    return answer ? [{ text: answer, index }] : [];
  });
}

function tagged(text: string): Mark[] {
  return after(text, /<answer>/gi, (rest) => {
    const end = rest.search(/<\/answer>/i);
    return end < 0 ? undefined : rest.slice(0, end);
  });
}

function boxed(text: string): Mark[] {
  return after(text, /\\(?:boxed|fbox) ?\{/g, (rest) => {
    let depth = 1;
    for (const brace of rest.matchAll(/[{}]/g)) {
      depth += brace[0] === "{" ? 1 : -1;
      if (depth === 0) return rest.slice(0, brace.index);
    }
    return undefined;
  });
}

const answerWord =
  "answer|antwort|antwoord|respuesta|resposta|risposta|réponse|odpowiedź|jawaban|cevap|ответ|उत्तर|الإجابة";
const isWord = "is|(?:would|should|must|will) be|ist|lautet|es|est|é|è|adalah";
const statement = new RegExp(
  `(?:${[
    `(?<![a-z])(?:${answerWord})(?: corre[ct]+[ae])?[*_]{0,2}(?: (?:${isWord})(?![a-z])[*_]{0,2} ?:?| ?[:：=])`,
    "^#{1,6} [*_]{0,2}(?:final )?answer[*_ ]{0,3}$",
    "^####",
    "(?:答案|答え|正解|정답)[是为は은:：]{1,2}",
  ].join("|")})[*_\\s]{0,20}`,
  "gim",
);

/** `####` marks GSM8K's answers, and also Markdown's headings, which have words and then a section under them. */
function stated(text: string): Mark[] {
  const marks = after(text, statement, (rest) => rest.slice(0, 500).split("\n")[0]);
  const hasHashes = ({ index }: Mark): boolean =>
    /^####(?! \W{0,2}(?:final )?answer)/i.test(text.slice(index, index + 20));
  const lastLine = text.trimEnd().lastIndexOf("\n");
  const isSaidInWords = !marks.every(hasHashes);
  const isHeading = (mark: Mark): boolean =>
    hasHashes(mark) &&
    mark.index < lastLine &&
    (isSaidInWords || /^(?:option|choice|step)\b/i.test(mark.text));
  return marks.filter((mark) => !isHeading(mark));
}

/** The marked answers by the strength of their marker: tags, then boxes, then "the answer is". */
export function marksByStrength(text: string): [Mark[], Mark[], Mark[]] {
  const inTags = tagged(text).flatMap((tag) => {
    const boxes = boxed(tag.text);
    return boxes.length > 0 ? boxes.map((box) => ({ ...box, index: tag.index })) : tag;
  });
  return [inTags, boxed(text), stated(text)];
}

/** What lies in each pair of `<answer>` tags. */
export function taggedAnswers(text: string): string[] {
  return tagged(text).map((mark) => mark.text);
}

/** All answers that carry the strongest marker in the text. */
export function markedAnswers(text: string): string[] {
  const strongest = marksByStrength(text).find((marks) => marks.length > 0) ?? [];
  return strongest.map((mark) => mark.text);
}

/** Model text, cut short enough for a verdict's reason. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 59)}…` : text);
}
