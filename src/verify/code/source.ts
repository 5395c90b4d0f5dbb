// Light, line-based reading of source text. Whether code is valid is for the real compiler to say.
import type { Language } from "./types.js";

/** A line that is likelier to begin code than prose. */
export const CODE_START =
  /^(?:(?:async )?(?:def|function) |class |import |from \S+ import |const |let |var |export |@)/m;

export function languageNamed(name: string): Language | undefined {
  if (/^(?:py|python ?[\d.]*)$/i.test(name)) return "python";
  if (/^(?:m?js|cjs|javascript|node(?:js)?)$/i.test(name)) return "javascript";
  return /^(?:ts|typescript)$/i.test(name) ? "typescript" : undefined;
}

export function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}

/** Fenced blocks, with the fence's own indentation removed. The last may be unclosed. */
export function codeBlocks(text: string): { tag: string; code: string }[] {
  const blocks: { tag: string; lines: string[] }[] = [];
  let open: { fence: string; indent: number; lines: string[] } | undefined;
  for (const line of text.split("\n")) {
    const bare = line.trim();
    if (!open) {
      const match = /^(?:[^`]*[^`\s] ?)?(`{3,}|^~{3,}) ?([\w+#-]*)(?: [^`]*)?$/.exec(bare.slice(-200));
      if (!match) continue;
      open = { fence: match[1] ?? "", indent: indentOf(line), lines: [] };
      blocks.push({ tag: match[2] ?? "", lines: open.lines });
    } else if (bare.startsWith(open.fence) && indentOf(line) < open.indent + 4) open = undefined;
    else open.lines.push(line.slice(Math.min(open.indent, indentOf(line))));
  }
  return blocks.map(({ tag, lines }) => ({ tag, code: `${lines.join("\n")}\n` }));
}

const PYTHON_DEFINITION =
  /^(?:(?:async )?def +|class +|(?=\w+ ?= ?lambda\b))(\p{ID_Continue}+)(?= ?[(:=[])/gmu;
const SCRIPT_DEFINITION =
  /^(?:export )?(?:default )?(?:(?:async )?function[ *]+|class +|(?:const|let|var) +)([\p{ID_Continue}$]+)(?= ?[(<:={]| extends)/gmu;

/** What the code defines at its left margin, in order. */
export function definitions(code: string, language: Language): { name: string; index: number }[] {
  const pattern = language === "python" ? PYTHON_DEFINITION : SCRIPT_DEFINITION;
  return [...code.matchAll(pattern)].map((match) => ({ name: match[1] ?? "", index: match.index }));
}

export function definedNames(code: string, language: Language): string[] {
  return definitions(code, language).map(({ name }) => name);
}

export function dedent(code: string): string {
  const lines = code.split("\n");
  const margin = indentOf(lines.find((line) => line.trim()) ?? "");
  return lines.map((line) => line.slice(Math.min(margin, indentOf(line)))).join("\n");
}

const PYTHON_MARKS =
  /^[ \t]*(?:def \w+\(|assert [^=]|from [\w.]+ import |import [\w.]+$|print\()|\binput\(\)/m;
const SCRIPT_MARKS =
  /^[ \t]*(?:(?:const|let|var) [\w$[{][^\n=]*=|(?:export |async )*function[ *]+[\w$]+ ?[(<])|\bconsole\.\w+\(|\bassert\.\w+\(|===/m;

/** TypeScript stands for JavaScript too, of which it is a superset. */
export function languageOfCode(text: string): Language | undefined {
  return PYTHON_MARKS.test(text) ? "python" : SCRIPT_MARKS.test(text) ? "typescript" : undefined;
}
