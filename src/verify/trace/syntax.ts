// A trace's text as statements, one a line.
import { MathFault } from "../expression/limits.js";
import { parsePlain } from "../expression/parse.js";
import { type Node, symbolsOf } from "../expression/tree.js";

export interface Statement {
  /** From 1. */
  line: number;
  /** Its span in the text. */
  start: number;
  end: number;
  keyword?: "GIVEN" | "GOAL" | "EQ" | "CHECK" | "ANSWER";
  tag?: string;
  /** The tags after `FROM`. */
  from?: string[];
  /** The expressions between equals signs, and how each was written. None if the line has a `fault`. */
  sides: Node[];
  texts: string[];
  /** Why the line can't be read. */
  fault?: string;
}

const MAX_LINES = 200;
const MAX_CHARACTERS = 20_000;

const HEAD = /^(GIVEN|GOAL|EQ|CHECK|ANSWER)(?: ?\[ ?([\w.-]{1,40}) ?\]|(?=\s|$))/;
const GROUPED = /(?<![\w,.])\d{1,3}(?:,\d{3})+(?![\d,])/g;
const TRACE_LINE = /^[ \t]{0,20}(?:GIVEN|GOAL|EQ|CHECK|ANSWER)\b/m;

export function looksLikeTrace(text: string): boolean {
  return TRACE_LINE.test(text);
}

function shapeFault({ keyword, tag, from, sides }: Statement): string | undefined {
  if (keyword === "EQ" && !tag) return "an EQ needs a tag, as in EQ[e1]";
  if (tag && keyword !== "EQ" && keyword !== "GIVEN") return `${keyword} takes no tag`;
  if (from && keyword !== "EQ") return "only an EQ takes FROM";
  if (from?.some((name) => !/^[\w.-]+$/.test(name))) return "FROM needs tags, as in FROM e1, e2";
  if (keyword === "GOAL")
    return sides.length === 1 && sides[0]?.kind === "symbol" ? undefined : "GOAL takes one name";
  if (keyword === "ANSWER")
    return sides.length === 1 && sides.flatMap(symbolsOf).length === 0
      ? undefined
      : "ANSWER takes one number";
  return sides.length < 2 ? `${keyword} needs an equation` : undefined;
}

function parseSide(text: string): Node {
  // Among a function's arguments, a comma always separates.
  const isGrouped = text.includes(",") && !/\p{L} ?\(/u.test(text);
  const node = parsePlain(isGrouped ? text.replace(GROUPED, (digits) => digits.replaceAll(",", "")) : text);
  if (node.kind === "list" || node.kind === "bracketed") throw new MathFault("syntax", 'unexpected ","');
  return node;
}

function parseStatement(text: string, line: number, start: number): Statement {
  const head = HEAD.exec(text);
  const [body = "", ...cited] = head ? text.slice(head[0].length).split(/\bFROM\b/) : [];
  const from = cited.length > 0 ? cited.join("?").trim() : undefined;
  // Every statement is made in one shape, since copying one with a field added costs more than parsing it.
  const statement: Statement = {
    line,
    start,
    end: start + text.length,
    keyword: head?.[1] as Statement["keyword"],
    tag: head?.[2],
    from: from?.split(/[\s,]+/),
    sides: [],
    texts: head ? body.split("=").map((side) => side.trim()) : [],
    fault: head ? undefined : "a line must begin with GIVEN, GOAL, EQ[tag], CHECK or ANSWER",
  };
  try {
    statement.sides = statement.texts.map(parseSide);
    statement.fault ??= shapeFault(statement);
  } catch (error) {
    if (!(error instanceof MathFault)) throw error;
    statement.fault = error.message;
  }
  if (statement.fault) statement.sides = [];
  return statement;
}

/**
 * The text with what is not the trace turned to spaces. The trace is the response if that has a GIVEN.
 * Otherwise it is the reasoning, with any trace lines that follow.
 */
function traceText(completion: string): string {
  const spaces = (text: string): string => text.replace(/[^\n]/g, " ");
  const tags = /<\/?(?:think(?:ing)?|answer)>/gi;
  const close = [...completion.matchAll(/<\/think(?:ing)?>/gi)].at(-1)?.index;
  if (close === undefined) return completion.replace(tags, spaces);
  const [reasoning, response] = [completion.slice(0, close), completion.slice(close).replace(tags, spaces)];
  if (/\bGIVEN\b/.test(response) || !/\bGIVEN\b/.test(reasoning)) return spaces(reasoning) + response;
  return (
    reasoning.replace(tags, spaces) +
    response.replace(/.+/g, (line) => (looksLikeTrace(line.trim()) ? line : spaces(line)))
  );
}

/** Blank lines and code fences are skipped. The first line past the limits is a fault, and the last one read. */
export function parseTrace(completion: string): Statement[] {
  const text = traceText(completion);
  const statements: Statement[] = [];
  let characters = 0;
  for (let start = 0, line = 1; start < text.length; line++) {
    const stop = text.indexOf("\n", start);
    const raw = text.slice(start, stop < 0 ? undefined : stop);
    const content = raw.trim();
    const first = start + raw.length - raw.trimStart().length;
    start += raw.length + 1;
    if (content === "" || /^```\w*$/.test(content)) continue;
    characters += content.length;
    if (statements.length === MAX_LINES || characters > MAX_CHARACTERS) {
      const fault = `a trace may have at most ${MAX_LINES} lines and ${MAX_CHARACTERS} characters`;
      return [
        ...statements,
        { line, start: first, end: first + content.length, sides: [], texts: [], fault },
      ];
    }
    statements.push(parseStatement(content, line, first));
  }
  return statements;
}
