// The places where a response says "this is my answer": boxes, tags, JSON fields, `####` and phrases.
import { MAX_LENGTH } from "../expression/tokens.js";

export interface Marker {
  /** `box` holds the answer alone; the others hold a clause that may also have prose. */
  kind: "box" | "tag" | "hashes" | "phrase";
  start: number;
  /** Where the content begins and ends. */
  from: number;
  end: number;
  content: string;
  /** False if the text ran out first, so that a token cap may have cut the answer short. */
  closed: boolean;
}

const OPENING = new RegExp(
  [
    String.raw`(?<box>(?:\\b|[\b])oxed|\\fbox|\\framebox)(?: {0,2}\{| (?=-?\d))`,
    String.raw`(?<tag><(?:final_?)?answer>|<\|begin_of_box\|>)`,
    '(?<field>"(?:final[_ ]?)?answer" ?: ?)',
    "(?<hashes>(?<!#)####(?!#)(?![ *]{0,4}(?:final )?answer))",
    String.raw`\banswers?(?: to (?:the|this|your) \w{1,12})?[*_]{0,2}(?: (?:is|are|(?:would|will|should|must) be)\b| ?[:=：])`,
    String.raw`^[#* ]{0,8}(?:final )?answer[*]{0,2}(?= {0,4}\r?$| [-\d(.])`,
    String.raw`^A:(?=.{0,200}\s{0,8}(?![^]))|答案(?:[是为][:：]?|[:：])`,
  ].join("|"),
  "gim",
);
const REACH = 2 * MAX_LENGTH;
/** Only this many markers, counted from the end, are looked at. */
const MOST = 24;
const PLACEHOLDER =
  /^(?:\\text\{)?[\s.…<[]*(?:(?:your |the )?(?:final )?answer(?: here)?|\\[lc]?dots|\?)?[\s>\]}]*$/i;

function boxEnd(text: string, from: number): number {
  let depth = 1;
  for (let index = from; index < Math.min(text.length, from + 10 * REACH); index++) {
    const character = text[index];
    if (character === "\\") index++;
    else if (character === "{") depth++;
    else if (character === "}" && --depth === 0) return index;
  }
  return -1;
}

/** To the end of the sentence or line, but through displayed mathematics and the lines of a list. */
function clauseEnd(text: string, from: number): number {
  const rest = text.slice(from, from + MAX_LENGTH);
  const stops =
    /\$\$[^$]*\$\$|\\\[(?:(?!\\\[)[\s\S])*?\\\]|\\\((?:(?!\\\().)*?\\\)|\n(?=[ *]*(?:[-•] |-?[\d./]+\s*(?:\n|$)))|\b(?:[ap]\.m|sq|i\.e|approx)\.|(?<=^\W{0,4}[A-J])\.|(\n|<\||(?<!\.)\.(?=[*"]*(?:\s|$))|。)/g;
  for (const match of rest.matchAll(stops)) if (match[1]) return from + match.index;
  return from + rest.length;
}

function markerAt(text: string, match: RegExpExecArray): Marker | undefined {
  const { box, tag, field, hashes } = match.groups ?? {};
  const start = match.index;
  let from = start + match[0].length;
  if (field) {
    const value = /^(?:"(?:[^"\\\n]|\\.)*"|-?\d[\d.eE+-]*(?=[\s,}]))/.exec(
      text.slice(from, from + REACH),
    )?.[0];
    const content = value?.replace(/^"|"$/g, "").replaceAll("\\\\", "\\").trim();
    if (!value || !content || PLACEHOLDER.test(content.slice(0, 40))) return undefined;
    return { kind: "tag", start, from, end: from + value.length, content, closed: true };
  }
  if (box || tag) {
    const bare =
      box && !match[0].endsWith("{") ? /^-?\d[\d./]*/.exec(text.slice(from, from + 100))?.[0] : undefined;
    if (bare) return { kind: "box", start, from, end: from + bare.length, content: bare, closed: true };
    const closing = tag
      ? /<\/(?:final_?)?answer>|<\|end_of_box\|>|(<answer>)/i.exec(text.slice(from, from + 10 * REACH))
      : null;
    if (closing?.[1]) return undefined;
    const stop = box ? boxEnd(text, from) : closing ? from + closing.index : -1;
    const content = text.slice(from, stop < 0 ? from + REACH : stop).trim();
    const end = stop < 0 ? from : stop + (closing?.[0].length ?? 1);
    if (content.length < 40 && PLACEHOLDER.test(content)) return undefined;
    return { kind: box ? "box" : "tag", start, from, end, content, closed: stop >= 0 };
  }
  if (
    /\b(?:if|whether|suppose|assume|assuming|check(?:ing)?|verify(?:ing)?)(?: \w+){0,3} $/i.test(
      text.slice(Math.max(0, start - 40), start),
    )
  )
    return undefined;
  from += /^(?:[:\s]|[*_]{2}(?=[:\s]))*/.exec(text.slice(from, from + 40))?.[0].length ?? 0;
  const end = clauseEnd(text, from);
  const content = text.slice(from, end).trim();
  // `####` also begins a Markdown heading.
  const isHeading = end < text.trimEnd().length - 1 && !/^[*\s]*(?:-?\\?[$€£(]?-?\.?\d|[$\\])/.test(content);
  if (!content || (hashes && (isHeading || /^\**\d+[.):] +\**\p{L}/u.test(text.slice(from, from + 12)))))
    return undefined;
  // `12.` may be the start of `12.5`.
  const closed =
    /\S/.test(text.slice(end + 1, end + 9)) ||
    /^\.?\s/.test(text.slice(end, end + 2)) ||
    /(?:\*\*|\\[)\]]|\S\$)$/.test(content);
  return { kind: hashes ? "hashes" : "phrase", start, from, end, content, closed };
}

/** `matchAll` copies its pattern on every call, which for this one costs more than the search. */
function openingsIn(text: string): RegExpExecArray[] {
  const openings: RegExpExecArray[] = [];
  for (let match = OPENING.exec(text); match; match = OPENING.exec(text)) openings.push(match);
  return openings;
}

/** In order, with none inside another. */
export function markersIn(text: string): Marker[] {
  const markers: Marker[] = [];
  for (const match of openingsIn(text).slice(-MOST)) {
    const last = markers.at(-1);
    const inside = last !== undefined && match.index < last.end;
    if (inside && (last.kind === "box" || last.kind === "tag")) continue;
    const marker = markerAt(text, match);
    if (!marker) continue;
    // A phrase that leads up to another marker gives way to it, but keeps what it had said by then.
    if (inside) {
      markers.pop();
      const content = text.slice(last.from, marker.start);
      if (marker.kind !== "box" && /\d/.test(content))
        markers.push({ ...last, end: marker.start, content, closed: true });
    }
    markers.push(marker);
  }
  return markers;
}

/** The text before a base model, having answered, goes on to make up the next question or turn. */
export function withoutRunOn(text: string): string {
  const answered = text.search(
    /\\boxed\{[^}]|#### ?\\?\$?-?\d|<\/answer>|[Aa]nswer(?: is|:)|^ANSWER |= ?\$?-?\d/m,
  );
  const turn =
    /\n[#*[ ]{0,5}(?:Question|Q|Problem|Exercise|User|Human)(?: \d{1,3})?[*\]]{0,2}(?::|(?<=\])\n)|<\|(?:im_start|im_end|endoftext|eot_id)\|>/g;
  turn.lastIndex = answered >= 0 ? answered : text.search(/\S/) + 1;
  const cut = turn.exec(text)?.index;
  return cut !== undefined && (answered >= 0 || /\d/.test(text.slice(0, cut)))
    ? text.slice(0, cut + (text[cut] === "\n" ? 1 : 0))
    : text;
}
