// Light reading of SQL text. Whether it is valid is for SQLite to say.
import { codeBlocks } from "../code/source.js";
import { taggedAnswers } from "../rewards/marked.js";

const LITERAL_OR_COMMENT = /'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|--.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const QUERY_START = /^[\s(]*(?:select|with|values)\b/i;
const STATEMENT_START =
  /^\s*(?:select|with|values|insert|update|delete|drop|create|alter|replace|pragma|attach)\b/i;

/** The text at its own length, with comments blanked and quoted text made a plain word. */
function masked(sql: string): string {
  return sql.replace(LITERAL_OR_COMMENT, (part) => (/^[-/]/.test(part) ? " " : "_").repeat(part.length));
}

/** As `masked`, with all that is in brackets blanked too. */
function outermost(sql: string): string {
  let depth = 0;
  return masked(sql).replace(/[()]|[^()]+/g, (part) => {
    if (part === "(") depth++;
    const isInside = depth > 0;
    if (part === ")") depth--;
    return isInside ? " ".repeat(part.length) : part;
  });
}

export function isQuery(sql: string): boolean {
  return QUERY_START.test(masked(sql));
}

/** The first statement, and whether another follows it. Prose may. */
export function firstStatement(text: string): { sql: string; isAlone: boolean } {
  const [first = "", ...others] = masked(text).split(";");
  return {
    sql: text.slice(0, first.trimEnd().length).trim(),
    isAlone: !others.some((other) => STATEMENT_START.test(other)),
  };
}

/** The last block of SQL, or else the text from where a query starts. */
export function sqlIn(response: string): string {
  const inTags = taggedAnswers(response.replace(/<(\/?)(?:sql|solution)>/gi, "<$1answer>"));
  const text = inTags.at(-1) ?? response;
  const blocks = codeBlocks(text).filter(({ tag, code }) => /^(?:\w*sql\w*)?$/i.test(tag) && code.trim());
  const block = blocks.findLast(({ code }) => isQuery(code));
  if (block) return block.code;
  if (isQuery(text) || STATEMENT_START.test(text)) return text.split("```", 1).join("");
  const start = text.search(/\b(?:SELECT|WITH)\s|(?<=^|: )select\s/m);
  return start < 0
    ? ""
    : text
        .slice(start)
        .split(text[start - 1] === "`" ? "`" : "```", 1)
        .join("");
}

/** Only the outermost `ORDER BY` orders the result. One in a subquery or a window does not. */
export function isOrdered(sql: string): boolean {
  return /\border\s+by\b/i.test(outermost(sql));
}

/** An ordered query, with more terms at the end of its `ORDER BY`. */
export function withTieBreak(sql: string, terms: string[]): string {
  const limit = outermost(sql).search(/\blimit\b|$/i);
  return `${sql.slice(0, limit)}\n, ${terms.join(", ")} ${sql.slice(limit)}`;
}
