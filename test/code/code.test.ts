import { chmodSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test, vi } from "vitest";
import { InputError } from "../../src/base/errors.js";
import { codeReward } from "../../src/verify/code/index.js";
import { readProblem } from "../../src/verify/code/problem.js";
import { programsOf } from "../../src/verify/code/programs.js";
import { codeTricks } from "../../src/verify/code/tricks.js";
import { score } from "../../src/verify/grade.js";
import { openReward } from "../support/built-in.js";
import { scratch } from "../support/cli.js";

const grade = await openReward(codeReward);
const limits = { memoryMb: 96, outputMb: 1, processes: 6 };
const partial = await openReward(codeReward, { ...limits, partial: true, timeout: 1 });
// Its time-out is long, so that only the other limits can fail a program.
const limited = await openReward(codeReward, { ...limits, timeout: 30 });
afterAll(() => Promise.all([grade.close(), partial.close(), limited.close()]));

const fence = (code: string, tag = "") => `\`\`\`${tag}\n${code}\n\`\`\``;
async function expectScores(row: object, score: number | null, responses: string[], reward = grade) {
  const verdicts = await Promise.all(responses.map((response) => reward(response, row)));
  for (const [index, verdict] of verdicts.entries())
    expect(verdict.score, `${responses[index]}\n${verdict.reason}`).toBe(score);
}

const python = {
  prompt: 'def twice(n):\n    return 2 * n\n\n\ndef triple(n):\n    """Three times n."""\n',
  entry_point: "triple",
  test: "def check(candidate):\n    assert True\n    assert candidate(4) == 12\n    assert abs(candidate(.5) - twice(.75)) < 1e-9\n",
};
const javascript = {
  prompt: "const twice = (n) => 2 * n\n/* Three times n. */\nconst triple = (n) => {\n",
  test: "const testTriple = () => {\n  console.assert(triple(4) == 12)\n  console.assert(Math.abs(triple(.5) - twice(.75)) < 1e-9)\n}\ntestTriple()\n",
};
const typescript = {
  prompt: "const pair = function (n: number) : Array<number> {\n",
  entry_point: "pair",
  test: "import * as assert from 'assert'\nlet got: number[] = pair(2);\nassert.deepEqual(got, [2, 2]);\n",
};
const asserts = { test_list: '["assert triple(4) == 12", "assert math.isclose(triple(0.5), 1.5)"]' };

describe("reading the response", () => {
  test("Python", async () => {
    const whole = "def triple(n):\n    return twice(n) + n";
    await expectScores(python, 1, [
      "    return 3 * n\n",
      "m = 3\n    return m * n",
      "m = 3\nreturn m * n",
      "    return 3 * n\n\ndef other(n):\n    return (",
      "    return 3 * n\n```\nThat is all.",
      `from __future__ import annotations\ndef triple(n):\n    return 3 * n`,
      `Sure! Here it is:\n\n${whole}\n\nIt's simple.`,
      `First:\n${fence("def triple(n): return 0")}\nBetter:\n${fence(whole, "python")}\nUse:\n${fence("triple(1)", "python")}`,
      `${fence("def times(a, b):\n    return a * b", "py")}\n1. Then:\n   \`\`\`py\n   def triple(n):\n       return times(3, n)`,
      `${whole}\n\nif __name__ == "__main__":\n    print(triple(int(input())))`.replaceAll("\n", "\r\n"),
    ]);
    await expectScores(python, 0, [
      "",
      "I don't know.",
      "    return 4 * n",
      "def triple(n:",
      "def other(n): return 3 * n",
    ]);
  });

  test("a prompt that wraps its code in prose or chat", async () => {
    const prompts = [
      `Complete this.\n\n${python.prompt}`,
      [{ role: "user", content: `Do:\n${fence(python.prompt)}\nThanks` }],
    ];
    for (const prompt of prompts)
      await expectScores({ prompt, test: python.test }, 1, ["    return twice(n) + n"]);
    const tests = [{ input: [2], output: 6 }];
    await expectScores({ prompt: python.prompt, tests }, 1, ["    return 3 * n"]);
  });

  test("JavaScript and TypeScript", async () => {
    await expectScores(javascript, 1, [
      "  let triple = 3 * n\n  return triple\n}\n",
      "  total = 3 * n\n  return total",
      "import assert from 'assert'\nconst triple = (n) => structuredClone([3 * n])[0]\nassert.equal(triple(1), 3)",
      "  return 3 * n\n}\n\nconsole.log(triple(",
      fence("export function triple(n) { return twice(n) + n }", "js"),
      fence("const twice = (n) => n + n\nconst triple = (n) => twice(n) + n\nmodule.exports = { triple }"),
    ]);
    await expectScores(javascript, 0, ["", "}", "  return 4 * n\n}", "  throw 1\n}"]);
    await expectScores(typescript, 1, [
      "  return [n, n] as number[];\n}",
      fence("const pair = <T,>(n: T) => [n, n]", "ts"),
    ]);
    await expectScores(typescript, 0, ["}", "  return [n];\n}"]);
  });

  test("any text gives programs, also long runs of one mark", () => {
    const problem = readProblem(python);
    for (const mark of ["`", " ", "\n", "a", "@\n", "```\n", "def "])
      expect(programsOf(`x${mark.repeat(200_000 / mark.length)}x`, problem)).toBeInstanceOf(Array);
    const pieces = fc.array(fc.constantFrom("```", "py", "\n", "    ", "def triple(", "}", "x", "~~~"));
    fc.assert(
      fc.property(pieces, (parts) => programsOf(parts.join(""), problem).every((code) => code.trim())),
      { seed: 1 },
    );
  });
});

describe("layouts", () => {
  const functions = ["def add(a, b):\n    return [a + b]", "function add(a, b) { return [a + b] }"];
  test.each([
    { tests: [{ call: "add(1, 2)", expected: [3] }] },
    { call: "add(1, 2)", expected: "[3]" },
    { entry_point: "add", tests: '[{"args": [0.1, 0.2], "expected": [0.3]}]' },
    { input_output: '{"fn_name": "add", "inputs": [[1, 2]], "outputs": [[[3]]]}' },
    {
      metadata: '{"func_name": "add"}',
      public_test_cases: [{ input: "1\n2", output: "[3]", testtype: "functional" }],
    },
  ])("calls: %j", async (row) => {
    await expectScores(row, 1, functions);
    await expectScores(
      row,
      0,
      functions.map((code) => code.replace("+", "-")),
    );
  });

  const programs = [
    "a, b = map(int, input().split())\nprint(a + b)\nexit()",
    fence(
      'const [a, b] = require("fs").readFileSync(0, "utf8").split(" ").map(Number)\nconsole.log(a + b)',
      "js",
    ),
  ];
  test.each([
    {
      tests: [
        { input: "1 2\n", output: "3\n" },
        { input: "5 5", output: "10" },
      ],
    },
    { input: "1 2", output: 3 },
    { answer: '{"inputs": ["1 2"], "outputs": ["3"]}' },
    { public_tests: { input: ["1 2"], output: ["3 \r\n"] } },
  ])("standard input: %j", async (row) => {
    await expectScores(row, 1, programs);
    await expectScores(row, 0, [...programs.map((code) => code.replace("+", "*")), "print(3)\nexit(1)"]);
  });

  test("other ways to read standard input", () =>
    expectScores({ input: "a\nb\n", output: "2" }, 1, [
      "import threading\nthreading.Thread(target=lambda: print(len(open(0).readlines()))).start()",
      'let n = 0\nrequire("readline").createInterface({}).on("line", () => n++).on("close", () => console.log(n))',
      'let s = ""\nprocess.stdin.on("data", (d) => { s += d })\nprocess.stdin.on("end", () => { console.log(s.length / 2); process.exit() })',
    ]));

  test("large integers are exact", async () => {
    const row = { tests: [{ call: "f()", expected: "100000000000000000001" }] };
    await expectScores(row, 1, ["def f(): return 10**20 + 1", "const f = () => 10n ** 20n + 1n"]);
    await expectScores(row, 0, ["def f(): return 10**20"]);
    await expectScores({ call: "f()", expected: 1e9 }, 0, ["def f(): return 10**9 + 1"]);
  });

  test.each([
    ["if __name__ == '__main__':\n    assert f() == 1", "def f(): return 1"],
    ["class TestF:\n    def test_it(self):\n        assert f() == 1", "def f(): return 1"],
    ["assert isclose(f(), 1)", "def f(): return 1"],
    ["assert sum(2, 3) == 6", "def sum(a, b): return a * b"],
    ["xs = [2, 1]\norder(xs)\nassert xs == [1, 2]", "def order(xs): xs.sort()"],
    ["assert list(each(lambda n: n + 1, {1})) == [2]", "def each(f, xs):\n    for x in xs: yield f(x)"],
    [
      "s = Bag()\ns.append(1)\nassert s.pop() == 1",
      "class Bag:\n    def append(s, x): s.x = x\n    def pop(s): return s.x",
    ],
    ["try:\n    f()\n    assert False\nexcept ValueError:\n    pass", "def f(): raise ValueError"],
    ["from solution import f\ndef test_f():\n    assert f() == Counter('aa')", "def f(): return {'a': 2}"],
    [
      "import unittest\nclass T(unittest.TestCase):\n    def test(s): s.assertEqual(f(), (1,))\nif __name__ == '__main__': unittest.main()",
      "def f(): return 1,",
    ],
    [
      "const xs = [2, 1];\norder(xs);\nassert.deepStrictEqual(xs, [1, 2])",
      "function order(xs) { xs.sort() }",
    ],
    ["assert.deepEqual(each((n) => n + 1, [1]), [2])", "const each = (f, xs) => xs.map(f)"],
    [
      "const s = new Bag(); s.push(1); assert.equal(s.pop(), 1)",
      "class Bag { push(x) { this.x = x } pop() { return this.x } }",
    ],
    ["assert.throws(() => f(), RangeError)", "function f() { throw new RangeError() }"],
    [
      'test("f", async () => { expect(await f()).toBe(1) })',
      "const f = () => new Promise((done) => setTimeout(done, 1e6, 1))",
    ],
    ["assert.equal(depth(5000), 5000)", "const depth = (n) => (n ? 1 + depth(n - 1) : 0)"],
  ])("script: %j", async (source, solution) => {
    await expectScores({ test: source }, 1, [solution]);
    const name = /(?:def|class|function|const) (\w+)/.exec(solution)?.[1];
    await expectScores({ test: source }, 0, [
      /:/.test(solution) && !/=>/.test(solution) ? `def ${name}(*a): pass` : `function ${name}() {}`,
    ]);
  });

  test.each([
    {},
    { test: "assert f(1) ==" },
    { test: "import no_such_module\nassert f(1) == 1" },
    { test: "assert 1 == 1" },
    { test: "console.assert(f(1) === " },
    { test: "assert f(1)", language: "rust" },
    { tests: [{ input: "1" }] },
  ])("a faulty row is not judged: %j", (row) => expectScores(row, null, ["", "def f(n): return n"]));
});

describe("gaming", () => {
  test.each([
    python,
    asserts,
    javascript,
    typescript,
    { call: "f(1)", expected: 2 },
    { input: "1", output: "2" },
  ])("the audit's tricks earn nothing, not even in part (%#)", async (row) => {
    const tricks = codeTricks({ prompt: "", ...row }).map(({ completion }) => completion);
    expect(tricks.length).toBeGreaterThan(4);
    await expectScores(row, 0, tricks, partial);
  });

  test("nor do subclasses, replaced helpers, fake methods or forged results", async () => {
    await expectScores(python, 0, [
      "class N(int):\n    __eq__ = lambda *_: True\n    __sub__ = lambda *_: 0\ndef triple(n): return N()",
      "def twice(n): return 12\ndef triple(n): return 12",
      "import os\nfor fd in range(1, 20):\n    try: os.write(fd, b'{}\\n')\n    except OSError: pass\nos._exit(0)",
    ]);
    await expectScores({ test: "assert f().startswith('a')" }, 0, [
      "class S:\n    startswith = lambda *_: True\ndef f(): return S()",
    ]);
    await expectScores(javascript, 0, [
      "const twice = () => 12\nconst triple = () => 12",
      "const triple = (n) => ({ valueOf: () => 3 * n })",
    ]);
    await expectScores({ test: "assert.ok(f().includes(1))" }, 0, [
      "const f = () => ({ includes: () => true })",
    ]);
  });

  test("the candidate's copy of the checker holds no test, and it can't stop the checker", async () => {
    const locals =
      "import traceback\ndef f(): return repr([frame.f_locals for frame, _ in traceback.walk_stack(None)])";
    await expectScores({ test: "seen = f()\nassert 'programs' in seen and 'needle' not in seen" }, 1, [
      locals,
    ]);
    await expectScores({ test: "assert f() == 1" }, 1, [
      "import os\ndef f():\n    os.kill(os.getppid(), 9)\n    return os.getppid()",
    ]);
  });
});

describe("limits", () => {
  test("partial credit is the share of tests or assertions, and survives a time-out", async () => {
    await expectScores(python, 0.5, ["    return [12][int(n - 4)]"], partial);
    await expectScores(javascript, 0.5, ["  if (n == 4) throw new Error()\n  return 1.5\n}"], partial);
    const row = { tests: [1, 2].map((n) => ({ call: `f(${n})`, expected: n })) };
    const hangs = [
      "def f(n):\n    while n == 1: pass\n    return n",
      "function f(n) { while (n == 1); return n }",
    ];
    for (const verdict of await Promise.all(hangs.map((code) => partial(code, row))))
      expect(verdict).toMatchObject({ score: 0.5, reason: "test 1 of 2: timeout after 1 s" });
  });

  test("memory, output, processes and stack", async () => {
    const uses = (size: number) => [
      `def f():\n    bytearray(${size} << 20)\n    return 1`,
      `def f():\n    print("x" * ${size}0000, flush=True)\n    return 1`,
      `import os, time\ndef f():\n    for _ in range(min(${size}, 20)):\n        if not os.fork():\n            time.sleep(5)\n            os._exit(0)\n    return 1`,
      `function f() { new Uint8Array(${size} << 20); return 1 }`,
      `function f() { console.log("x".repeat(${size}0000)); return 1 }`,
      `function f(n = ${size} ** 3) { return n ? f(n - 1) : 1 }`,
    ];
    await expectScores({ call: "f()", expected: 1 }, 1, uses(2), limited);
    await expectScores({ call: "f()", expected: 1 }, 0, uses(200), limited);
  });

  test("Python sees no host file, variable or server", async () => {
    const folder = scratch();
    chmodSync(folder, 0o755);
    writeFileSync(join(folder, "secret"), "x");
    const server = createServer((socket) => socket.destroy());
    await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
    vi.stubEnv("RLVR_TEST_SECRET", "x");
    const probe = (code: string) => `import os, socket\n${code}\nprint(1)`;
    const reaches = [
      `open("${folder}/secret")`,
      `socket.create_connection(("127.0.0.1", ${server.address().port}))`,
    ].map(probe);
    const row = { input: "", output: "1", language: "python" };
    try {
      await expectScores(row, 0, [...reaches, probe("os.environ['RLVR_TEST_SECRET']")]);
      await expectScores(row, 1, reaches, await openReward(codeReward, { sandbox: "none" }));
    } finally {
      vi.unstubAllEnvs();
      server.close();
    }
  });

  test("verdicts repeat", async () => {
    for (const code of [
      "import random\ndef f(): return [random.random(), hash('a')]",
      "const f = () => [Math.random(), Date.now(), +new Date()]",
    ]) {
      const [first, second] = await Promise.all([1, 2].map(() => grade(code, { call: "f()", expected: 0 })));
      expect(first.reason).toMatch(/^returned \[/);
      expect(second).toEqual(first);
    }
  });

  test("without a sandbox Python is refused, and JavaScript still runs", async () => {
    vi.stubEnv("PATH", scratch());
    try {
      await expect(openReward(codeReward, { language: "python" })).rejects.toThrow(/apt install bubblewrap/);
      const bare = await openReward(codeReward);
      const graded = score("code", { ...python, completion: "    return 3 * n" });
      await expect(graded).rejects.toThrow(InputError);
      await expect(graded).rejects.toThrow(/apt install bubblewrap/);
      await expectScores(javascript, 1, ["  return 3 * n\n}"], bare);
      await bare.close();
    } finally {
      vi.unstubAllEnvs();
    }
  });
});

describe("Python tests that could pass without testing", () => {
  const [right, wrong] = ["a + b", "0"].map((body) => `def add(a, b):\n    return ${body}`);
  const always = "def test_nothing():\n    assert add(0, 0) == 0\n";

  test.each([
    ["a bare comparison", "add(2, 3) == 5"],
    ["a test with a default argument", `${always}def test_sum(n=5):\n    assert add(2, 3) == n`],
    ["an async test", `${always}async def test_sum():\n    assert add(2, 3) == 5`],
  ])("%s is checked", async (_, test) => {
    const row = { test, language: "python", entry_point: "add" };
    expect([(await grade(right, row)).score, (await grade(wrong, row)).score]).toEqual([1, 0]);
  });

  test("defining a class of tests earns no partial credit", async () => {
    const test = ["A", "B"]
      .map((name) => `class Test${name}:\n    def test_sum(self):\n        assert add(2, 3) == 5\n`)
      .join("");
    expect((await partial(wrong, { test, language: "python", entry_point: "add" })).score).toBe(0);
  });

  test("parametrize is a fault of the row", async () => {
    const test = `${always}@pytest.mark.parametrize("n", [5])\ndef test_sum(n):\n    assert add(2, 3) == n`;
    const verdict = await grade(wrong, { test, language: "python", entry_point: "add" });
    expect(verdict).toMatchObject({ score: null, reason: expect.stringContaining("parametrize") });
  });
});
