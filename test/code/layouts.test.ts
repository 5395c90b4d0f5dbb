import { deflateSync } from "node:zlib";
import { afterAll, expect, test, vi } from "vitest";
import { codeReward } from "../../src/verify/code/index.js";
import { readProblem } from "../../src/verify/code/problem.js";
import { programsOf } from "../../src/verify/code/programs.js";
import { openCell } from "../../src/verify/code/test-cell.js";
import { openReward } from "../support/built-in.js";

const grade = await openReward(codeReward);
afterAll(grade.close);

const fence = (code: string, tag = "python") => `\`\`\`${tag}\n${code}\n\`\`\`\n`;
const pack = (hex: string) => deflateSync(Buffer.from(hex, "hex")).toString("base64");

async function expectScores(row: object, right: string[], wrong: string[] = []) {
  const verdicts = await Promise.all([...right, ...wrong].map((response) => grade(response, row)));
  const reasons = verdicts.map(({ reason }) => reason).join("\n");
  expect(
    verdicts.map(({ score }) => score),
    reasons,
  ).toEqual([...right.map(() => 1), ...wrong.map(() => 0)]);
}

test("packed tests are cut out of a pickle, which is never loaded", () => {
  // From Python's pickle.dumps("[1]", protocol) for 2 and 4, and pickle.dumps(print).
  for (const hex of ["800258030000005b315d71002e", "80049507000000000000008c035b315d942e", "5b315d"])
    expect(openCell(pack(hex))).toEqual([1]);
  const builtin = pack("80049516000000000000008c086275696c74696e73948c057072696e749493942e");
  expect(() => openCell(builtin)).toThrow(/pickles are never loaded/);
  expect(() => openCell(builtin.slice(0, 20))).toThrow(/packed tests can't be read/);
});

test("hidden tests count, and a column of tests that is not run is named once", async () => {
  const cases = (input: string, output: string) => JSON.stringify([{ input, output, testtype: "stdin" }]);
  const row = {
    public_test_cases: cases("2", "4"),
    private_test_cases: deflateSync(cases("7", "14")).toString("base64"),
    stress_tests: cases("9", "18"),
    contest_id: "abc1",
  };
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  await expectScores(row, ["print(2 * int(input()))"], ["print(4)"]);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('"stress_tests"')]]);
  warn.mockRestore();
  expect(
    readProblem({ prompt: "", ...row }, { tests: ["public_test_cases", "stress_tests"] }).tests,
  ).toMatchObject([{ input: "2" }, { input: "9" }]);
});

const doubling = { tests: [{ input: "21\n", output: "42\n" }] };
const program = "n = int(input())\nprint(2 * n)";

test.each([
  [`${fence("def twice(n):\n    return 2 * n")}${fence("print(twice(int(input())))")}`, /def twice.*print/s],
  [
    `${fence("K = 2")}${fence("def f(n): return K * n")}${fence("print(f(int(input())))")}`,
    /K = 2.*def f.*print/s,
  ],
  [`${fence("n = int(input())")}Then:\n${fence("print(2 * n)")}`, /input.*print/s],
  [`${fence("def main():\n    print(input())")}Run it:\n${fence("main()")}`, /\nmain\(\)/],
  [`${fence(program, "")}Try:\n${fence("input: 21\noutput: 42", "")}`, /^n = int/],
  [`${fence("k = 2\nprint(k * int(input()))")}The last line:\n${fence("print(k * int(input()))")}`, /^k = 2/],
  [`${fence("print(input())")}Fixed:\n${fence(program)}`, /^n = int/],
  [`${program}\n\`\`\`\nDone.`, /^n = int[^`]*$/],
])("a program is found among blocks (%#)", (response, expected) => {
  expect(programsOf(response, readProblem({ prompt: "", ...doubling }))[0]).toMatch(expected);
});

test("standard streams by path, and output that is written at exit", () =>
  expectScores(doubling, [
    "import pathlib\nprint(2 * int(pathlib.Path('/dev/stdin').read_text()), file=open('/dev/stdout', 'w'))",
    "import atexit, io, sys\nreal, sys.stdout = sys.stdout, io.StringIO()\natexit.register(lambda: real.write('42'))",
  ]));

test("whole numbers among real ones, exponents, and the error that the question allows", async () => {
  const printing = (text: string) => `print(${JSON.stringify(text)})`;
  await expectScores({ input: "", output: "3 2e-07" }, [printing("3.000 0.0000002")], [printing("3.01 0")]);
  await expectScores({ input: "", output: "3" }, [], [printing("3.0")]);
  const loose = { prompt: "The absolute error must not exceed $10^{-3}$.", input: "", output: "0.33333" };
  await expectScores(loose, [printing("0.333")], [printing("0.33")]);
});

test.each([
  [{ input_output: '{"fn_name": "f", "inputs": ["[1]\\n\\"a\\""], "outputs": ["2"]}' }, '[[1],"a"]'],
  [{ answer: '{"fn_name": "f", "inputs": [[9007199254740993]], "outputs": [2]}' }, "[9007199254740993]"],
  [{ tests: [{ type: "function_call", fn_name: "f", input: [1], output: [2] }] }, "[1]"],
])("the tests may name their function: %j", (row, args) => {
  expect(readProblem({ prompt: "", ...row })).toMatchObject({
    entry: "f",
    tests: [{ args, expected: expect.arrayContaining([2]) }],
  });
});

test("a function that the question only discusses is not called", () => {
  const prompt = "Speed this up:\n\ndef fib(n):\n    return n\n\nThe only line holds n.";
  expect(readProblem({ prompt, ...doubling }).tests).toEqual([{ kind: "io", input: "21\n", output: "42\n" }]);
});

test("class Solution: whole, a method or a body, with the judge's imports", () =>
  expectScores(
    {
      starter_code: "class Solution:\n    def add(self, a: int, b: int) -> int:\n        ",
      tests: [{ input: "2\n3", output: "5", testtype: "functional" }],
    },
    [
      fence("class Solution:\n    def add(self, a, b):\n        return sum(deque([a, pow(b, 1, 7)]))"),
      fence("import os\ndef add(self, a, b):\n    return a + b"),
      "c = a + b\n        return c",
      "    return a + b",
    ],
    ["", fence("class Solution:\n    pass")],
  ));

test("a preamble runs on both sides, and its objects cross whole", async () => {
  const preamble = [
    "from math import *",
    "class Link:\n    def __init__(self, next): self.next = next",
    "def ring(size):\n    last = first = Link(None)\n    for _ in range(size - 1): first = Link(first)",
    "    last.next = first\n    return first",
  ].join("\n");
  const query = `Count the links.\n${fence("class Solution:\n    def size(self, head: Link) -> int:")}`;
  const test = "def check(candidate):\n    assert candidate(head=ring(3000)) == 3000";
  const body = "n, at = 1, head.next\nwhile at is not head: n, at = n + 1, at.next\nreturn floor(n)";
  const row = { query, test, entry_point: "Solution().size" };
  await expectScores({ ...row, prompt: preamble }, [body], ["return 1"]);
  await expectScores({ ...row, prompt: query, original_prompt: preamble }, [body]);
});
