// Picks the solution out of a response that may hold drafts, helpers, examples and a walk through the code.
import { calledNames } from "./problem.js";
import { CODE_START, codeBlocks, dedent, definedNames, indentOf, languageNamed } from "./source.js";
import type { Language, Problem } from "./types.js";

const IMPORT = /^(?:import|from) .*$/gm;
const CONSTANT = /^(\w+) ?=(?!=)/gm;
const READS = /\binput ?\(|\bstdin\b|\bopen\(0|\bread\(0|fileinput|readFileSync|readline/;
const WRITES = /\bprint ?\(|\bstdout\b|\bwrite\(|\bconsole\.log\(/;
/** Choosing compares each block with each other, so only this many blocks, or definitions in one, count. */
const MAX_BLOCKS = 40;

function wordsOf(code: string): Set<string> {
  return new Set(code.match(/[\w$]+/g));
}

function linesOf(code: string): string[] {
  return code.split("\n").filter((line) => line.trim());
}

/** If `code` only repeats a part of `earlier`: whether that part stops in the middle of a statement. */
function quotation(code: string, earlier: string): { cutShort: boolean } | undefined {
  const [part, whole] = [linesOf(code), linesOf(earlier)];
  const flat = (lines: string[]): string => `\n${lines.map((line) => line.trim()).join("\n")}\n`;
  const index = part.length < whole.length ? flat(whole).indexOf(flat(part)) : -1;
  if (index < 0) return undefined;
  const first = flat(whole).slice(0, index).split("\n").length - 1;
  return { cutShort: indentOf(whole[first + part.length] ?? "") > indentOf(whole[first] ?? "") };
}

/** A whole function that is said again without its examples is a final version. Any other repeat explains. */
function withoutQuotations(blocks: string[], piped: boolean): string[] {
  return blocks.filter((code, index) =>
    blocks.slice(0, index).every((earlier) => {
      const quoted = quotation(code, earlier);
      return !quoted || !(piped || quoted.cutShort);
    }),
  );
}

/** `chosen`, after the blocks that define what it needs, and what those need in turn. */
function withSupport(chosen: string, blocks: string[], wanted: string[], language: Language): string {
  const isPython = language === "python";
  const provided = (code: string): string[] => {
    // A block that also prints, or calls the solution, is an example, and its variables are its own.
    const isExample = WRITES.test(code) || wanted.some((name) => code.includes(`${name}(`));
    const constants = isPython && (code === chosen || !isExample) ? [...code.matchAll(CONSTANT)] : [];
    return [...definedNames(code, language), ...constants.map((match) => match[1] ?? "")];
  };
  const taken = new Set([chosen]);
  const defined = new Set(provided(chosen));
  const used = new Set([...wordsOf(chosen), ...wanted]);
  const isNeeded = (code: string): boolean => {
    if (taken.has(code)) return false;
    if (isPython && code.replace(IMPORT, "").trim() === "") return true;
    const names = provided(code);
    return names.some((name) => used.has(name)) && !names.some((name) => defined.has(name));
  };
  for (let next = blocks.findLast(isNeeded); next !== undefined; next = blocks.findLast(isNeeded)) {
    taken.add(next);
    for (const name of provided(next)) defined.add(name);
    for (const word of wordsOf(next)) used.add(word);
  }
  return [...blocks.filter((code) => code !== chosen && taken.has(code)), chosen].join("\n");
}

/** The last block that reads and prints, or else all the blocks as the steps of one program. */
function chooseProgram(blocks: string[], language: Language): string | undefined {
  const chosen = blocks.findLast((code) => READS.test(code) && WRITES.test(code));
  if (chosen === undefined) {
    const steps = blocks.filter((code) => CODE_START.test(code) || /[=(]/.test(code));
    if (steps.some((code) => READS.test(code))) return steps.join("\n");
    const printing = blocks.findLast((code) => WRITES.test(code));
    return printing && withSupport(printing, blocks, [], language);
  }
  const lastDefined = definedNames(chosen, language).slice(-MAX_BLOCKS);
  const uncalled = lastDefined.filter((name) => chosen.split(`${name}(`).length === 2);
  const later = blocks.slice(blocks.lastIndexOf(chosen) + 1);
  const driver = later.find((code) => uncalled.some((name) => code.includes(`${name}(`)));
  const onlyDefines = !linesOf(chosen).some((line) => /^[\w.]+\(|^(?:if|for|while) /.test(line));
  return [withSupport(chosen, blocks, [], language), (onlyDefines && driver) || ""].join("\n");
}

/** The code to run: the last block that does the task, with any others that it depends on. */
export function chooseCode(response: string, problem: Problem): string {
  const { language, method } = problem;
  const text = response.replace(/\r\n/g, "\n").replace(/^[ \t]*<answer>|<\/answer>\s*$/gm, "");
  const all = codeBlocks(text).slice(-MAX_BLOCKS);
  if (all.length === 0) return text;
  const tagged = all.filter(
    ({ tag }) => languageNamed(tag) && (languageNamed(tag) === "python") === (language === "python"),
  );
  const piped = problem.tests.every(({ kind }) => kind === "io");
  const usable = withoutQuotations(
    all.filter((block) => tagged.includes(block) || !block.tag).map(({ code }) => code),
    piped,
  );
  const pool = tagged.length > 0 ? usable.filter((code) => tagged.some((one) => one.code === code)) : usable;
  // The prompt may have opened the fence, so that the first one here closes the code.
  const before = text.split(/^```/m, 1).join("");

  if (piped) {
    const isProgram = READS.test(before) && WRITES.test(before) && !all[0]?.tag;
    const closesFence = isProgram && !(READS.test(all[0]?.code ?? "") && WRITES.test(all[0]?.code ?? ""));
    const program = closesFence ? before : chooseProgram(pool, language);
    if (program !== undefined) return program;
  }
  const wanted = [...calledNames(problem), ...(method ? ["Solution", method] : [])];
  const solves = (code: string): boolean =>
    definedNames(dedent(code), language).some((name) => wanted.includes(name));
  const chosen = usable.findLast(solves);
  if (chosen !== undefined) return withSupport(chosen, usable, wanted, language);
  const continues = tagged.length === 0 && (/^\n*[ \t]/.test(before) || CODE_START.test(before));
  if (solves(before) || continues) return before;
  return pool.findLast((code) => /\breturn\b/.test(code)) ?? pool.at(-1) ?? text;
}
