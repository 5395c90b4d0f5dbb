// The checks here read only what a model sees, and share no code with the generators.
import { createContext, runInContext, runInNewContext } from "node:vm";
import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { defaultRewardOf, readRows } from "../../src/data/source.js";
import { loadData } from "../../src/data/split.js";
import { taskNames, tasks } from "../../src/data/tasks/registry.js";
import type { Row } from "../../src/data/types.js";

const numbersIn = (text: unknown) => (String(text).match(/\d+/g) ?? []).map(Number);
const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const evaluate = (expression: string) => runInNewContext(expression) + 0;

/** Every assignment of roles that fits a puzzle's text. */
function solveIsland(prompt: string) {
  const claims = [...prompt.matchAll(/(\w+) says: "(.*)\."/g)].map(([, speaker = "", text = ""]) => ({
    speaker,
    text,
  }));
  const worlds = range(2 ** claims.length).map((bits) =>
    claims.map((_, index) => ((bits >> index) & 1 ? "knight" : "knave")),
  );
  return worlds.filter((world) =>
    claims.every(({ speaker, text }, index) => {
      const [a, b] = [...text.matchAll(/(\w+) (?:is|am) a (\w+)/g)].map(([, name, role]) => {
        return world[claims.findIndex((claim) => claim.speaker === (name === "I" ? speaker : name))] === role;
      });
      const readings: [RegExp, unknown][] = [
        [/^If/, !a || b],
        [/not both/, a !== b],
        [/ or /, a || b],
        [/ and /, a && b],
        [/./, a],
      ];
      return readings.find(([form]) => form.test(text))?.[1] === (world[index] === "knight");
    }),
  );
}

const checks: Record<string, (row: Row) => void> = {
  arithmetic: ({ prompt, answer }) => expect(evaluate(String(prompt).replace("=", ""))).toBe(Number(answer)),
  "word-problems": ({ prompt, answer, solution, level }) => {
    const known = numbersIn(prompt);
    const equations = [...String(solution).matchAll(/(.*) = (\d+)/g)];
    expect(equations).toHaveLength(Number(level));
    for (const [, left = "", result] of equations) {
      expect(known).toEqual(expect.arrayContaining(numbersIn(left)));
      known.push(evaluate(left));
      expect(known.at(-1)).toBe(Number(result));
    }
    expect(known.at(-1)).toBe(Number(answer));
  },
  "linear-equations": ({ prompt, answer, solution }) => {
    for (const equation of [
      String(prompt).split(": ")[1] ?? "",
      ...String(solution).split("\n").slice(0, -1),
    ]) {
      const code = equation
        .replace(/(\d)([a-z(])/g, "$1*$2")
        .replace(/[a-z]/g, "x")
        .replace("=", "===");
      expect(runInNewContext(`[${answer}, ${answer} + 1].map((x) => ${code}).join()`)).toBe("true,false");
    }
  },
  countdown: ({ prompt, answer, numbers, target }) => {
    expect(numbersIn(prompt)).toEqual([...(numbers as number[]), target]);
    expect(sorted(numbersIn(answer))).toEqual(sorted(numbers as number[]));
    expect(evaluate(String(answer))).toBe(target);
  },
  "knights-and-knaves": ({ prompt, answer }) =>
    expect(solveIsland(String(prompt)).map((world) => world.join(", "))).toEqual([answer]),
};

/** A problem without its names, its wording or its order. For a puzzle: what each speaker says of whom. */
function essence({ prompt, answer, target }: Row) {
  const speakers = [...String(prompt).matchAll(/(\w+) says/g)].map(([, name]) => name);
  if (speakers.length > 0)
    return String(prompt).replace(/\w+/g, (word) =>
      speakers.includes(word) ? `#${speakers.indexOf(word)}` : word,
    );
  return `${sorted(numbersIn(prompt))} ${target ?? answer}`;
}

/** Runs a trace line by line. An unknown has the answer's value, and every given number is in the prompt. */
function checkTrace({ prompt, answer, trace }: Row) {
  const goal = /^GOAL (\w+)$/m.exec(String(trace))?.[1] ?? "";
  const values = createContext(String(prompt).startsWith("Solve") ? { [goal]: Number(answer) } : {});
  for (const [, keyword, body = ""] of String(trace).matchAll(/^(GIVEN|EQ|CHECK)\S* (.*?)(?: FROM .*)?$/gm)) {
    const [name = "", ...sides] = body.split(" = ");
    if (/^[a-z]\w*$/.test(name)) values[name] ??= runInContext(sides[0] ?? "", values);
    expect(new Set([name, ...sides].map((side) => runInContext(side, values))).size).toBe(1);
    if (keyword === "GIVEN") expect(numbersIn(prompt)).toEqual(expect.arrayContaining(numbersIn(body)));
  }
  expect(String(trace).split("\n").at(-1)).toBe(`ANSWER ${values[goal]}`);
  expect(String(values[goal])).toBe(answer);
}

describe.each(taskNames.filter((task) => task !== "instructions"))("%s", (task) => {
  test.each(range(tasks[task].levels.length).map((index) => index + 1))("level %i", async (level) => {
    const train = await readRows({ task, level, limit: 400, seed: level });
    const heldOut = await readRows({ task, level, limit: 60 }, { part: "test" });
    const templates = Object.keys(tasks[task].levels[level - 1]?.templates ?? {});
    for (const rows of [train, heldOut])
      expect([...new Set(rows.map((row) => row.template))]).toEqual(templates);
    for (const row of [...train.slice(0, 24), ...heldOut.slice(0, 8)]) {
      checks[task](row);
      if (tasks[task].reward === "math") checkTrace(row);
      expect(String(row.solution).split("\n").at(-1)).toContain(row.answer);
      expect(row.level).toBe(level);
    }
    const trained = new Set(train.map(essence));
    expect(heldOut.filter((row) => trained.has(essence(row)))).toEqual([]);
  });
});

test("one-step stories ask for the operation that their words mean", async () => {
  const rows = await readRows("task:word-problems?limit=200");
  expect(rows.length).toBeGreaterThan(0);
  const meanings: [RegExp, string][] = [
    [/boxes of/, "*"],
    [/equally among/, "/"],
    [/and gets \d+ more|has \d+ more|at first/, "+"],
    [/are left|How many more/, "-"],
  ];
  for (const { prompt, answer } of rows) {
    const operator = meanings.find(([words]) => words.test(String(prompt)))?.[1];
    expect(evaluate(numbersIn(prompt).join(operator))).toBe(Number(answer));
  }
});

test("traces of any shape have three steps, and from none to three checks", async () => {
  const rows = await readRows("task:arithmetic?level=5&limit=400");
  const counts = (keyword: string) =>
    new Set(rows.map(({ trace }) => String(trace).split(keyword).length - 1));
  expect(counts("EQ")).toEqual(new Set([3]));
  expect(counts("CHECK")).toEqual(new Set([0, 1, 2, 3]));
  for (const { prompt, answer } of rows)
    expect(evaluate(String(prompt).replace("=", ""))).toBe(Number(answer));
});

test("numbers up to 12 give 300 held-out stories that differ in more than names", async () => {
  const { train, evalSets } = await loadData({ data: "task:word-problems?max=12", evaluate: true });
  const heldOut = evalSets["held-out"] ?? [];
  expect(new Set(heldOut.map((row) => `${row.template} ${numbersIn(row.prompt)}`)).size).toBe(300);
  const trained = new Set(
    [...train, ...(await readRows("task:word-problems?max=20&seed=5&limit=2000"))].map(essence),
  );
  expect(heldOut.filter((row) => trained.has(essence(row)))).toEqual([]);
});

test("templates can be chosen, or held out whole", async () => {
  const templatesOf = (rows: Row[] = []) => [...new Set(rows.map((row) => row.template))];
  const data = "task:word-problems?held-out-templates=shares,more-than&limit=60";
  const { train, evalSets } = await loadData({ data, evaluate: true, evalSize: 20 });
  expect(templatesOf(evalSets["held-out"])).toEqual(["shares", "more-than"]);
  expect(templatesOf(train)).toHaveLength(6);
  expect(templatesOf(train)).not.toContain("shares");
  expect(await readRows("task:arithmetic?templates=divide&limit=1")).toMatchObject([
    { level: 2, template: "divide" },
  ]);
});

test("rows repeat exactly, and a larger limit only adds to them", async () => {
  const rows = await readRows("task:countdown?level=1,2&limit=30");
  expect(await readRows({ task: "countdown", level: [1, 2], limit: 12 })).toEqual(rows.slice(0, 12));
  expect(await readRows("task:countdown?level=1,2&limit=30&seed=1")).not.toEqual(rows);
});

test.each([
  ["task:sums", /arithmetic/],
  ["task:arithmetic?level=9", /levels go from 1 to 5/],
  ["task:arithmetic?lvl=2", /lvl/],
  ["task:arithmetic?max=many", /max: /],
  ["task:arithmetic?templates=plus", /no template "plus". It has add, subtract/],
  ["task:arithmetic?heldOutTemplates=add,subtract", /no template to train on/],
  ["task:knights-and-knaves?max=5", /max does not apply/],
])("%s is refused", async (source, message) => {
  await expect(readRows(source)).rejects.toThrow(message);
});

test("a task names its reward", () => {
  expect(["task:countdown?level=2", { task: "arithmetic" as const }, "a.jsonl"].map(defaultRewardOf)).toEqual(
    ["countdown", "math", undefined],
  );
});
