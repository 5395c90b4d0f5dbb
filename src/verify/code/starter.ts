// The code that a row gives: the start of the solution, and what runs before it.
import type { Row } from "../../data/types.js";
import { CODE_START, codeBlocks, languageOfCode } from "./source.js";

/**
 * What LeetCode and the sets drawn from it put before a `class Solution`. Models trained on them leave it out.
 * Modules come last, so that `bisect` is the module and not its function.
 */
const JUDGE_PREAMBLE = `from typing import *
from string import *
from collections import *
from itertools import *
from functools import *
from heapq import *
from bisect import *
from operator import *
from math import *
from copy import copy, deepcopy
import bisect, collections, functools, heapq, itertools, json, math, operator, random, re, string, sys
sys.setrecursionlimit(100_000)

class ListNode:
    def __init__(self, val=0, next=None):
        self.val, self.next = val, next

class TreeNode:
    def __init__(self, val=0, left=None, right=None):
        self.val, self.left, self.right = val, left, right
`;

export function textOf(...cells: unknown[]): string | undefined {
  return cells.find((cell): cell is string => typeof cell === "string" && cell.trim() !== "");
}

export function hasSolutionClass(code: string): boolean {
  return /^class Solution\b/m.test(code);
}

/** The methods of `class Solution`, in order. */
export function solutionMethods(code: string): string[] {
  const body = /^class Solution\b.*\n((?:[ \t#].*\n?|\r?\n)*)/m.exec(code)?.[1] ?? "";
  return [...body.matchAll(/^[ \t]+def +(?!__)(\w+) ?\(\s*self\b/gm)].map((match) => match[1] ?? "");
}

/** LeetCodeDataset keeps its imports and helpers in `prompt`, and the question in `query`. */
export function questionAndPreamble(row: Row): { question: string; preamble: string } {
  const prompt = typeof row.prompt === "string" ? row.prompt : (row.prompt?.at(-1)?.content ?? "");
  const opensWithImport = (cell: unknown): boolean => /^\s*(?:import \w|from \S+ import )/.test(String(cell));
  const query = textOf(row.query);
  const displaced = query && textOf(...[row.original_prompt, prompt].filter(opensWithImport));
  return {
    question: query && displaced === prompt ? query : prompt,
    preamble: textOf(row.preamble, displaced) ?? "",
  };
}

/** The row's starter code, or else the question's: a fenced block, or what follows any opening prose. */
export function givenCode(row: Row, question: string): string {
  const starter = textOf(row.starter_code);
  if (starter) return starter;
  const blocks = codeBlocks(question).map(({ code }) => code);
  const fenced = blocks.findLast(hasSolutionClass) ?? blocks.find(languageOfCode);
  if (fenced) return fenced;
  const opensWithCode = /^\s*(?:[/#"']|\w+ ?=|(?:type|interface|declare) )/.test(question);
  return opensWithCode ? question : question.slice(CODE_START.exec(question)?.index ?? 0);
}

/** What runs before the completion. `codes` are the starter code and the completion's readings. */
export function candidatePreambles(preamble: string, codes: string[]): string[] {
  return [codes.some(hasSolutionClass) ? JUDGE_PREAMBLE : "", preamble].filter(Boolean);
}
