// The math reward beside Math-Verify, on every labelled set, one thread each.
// `--alone` leaves Math-Verify out. `--disagreements` lists the cases where our verdict is not the label.
// `--cli` instead times `rlvr grade` beside it, on answers that the reward was not written against.
// `--fuzz [SEEDS]` instead times hostile input to the math, trace and step parsers.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { peerPython } from "../peers/python.js";
import { at, range } from "../src/base/arrays.js";
import { packagePath } from "../src/base/paths.js";
import { excerpt, print, table } from "../src/cli/terminal.js";
import { lint } from "../src/verify/lint.js";
import { readRecords } from "../test/support/built-in.js";
import { costlyExpression, hostileText } from "../test/support/hostile-text.js";
import { gradeMath } from "../test/support/math.js";
import { labelledMathSets, type MathCase, WRONG_LABELS } from "../test/support/math-sets.js";
import { publicData } from "../test/support/public-data.js";
import { verify } from "./built.js";

type SetCase = MathCase & { set: string };

interface Graded {
  verdicts: boolean[];
  seconds: number;
}

function grade({ gold, completion, prompt }: MathCase) {
  return gradeMath(gold, completion, { prompt });
}

/** One pass from cold: compiling the patterns and warming the JIT are in the time. */
async function ours(cases: MathCase[]): Promise<Graded> {
  const data = cases.map(({ prompt, gold, completion }) => ({ prompt, answer: gold, completion }));
  const verdicts: boolean[] = [];
  const start = performance.now();
  for await (const { score } of verify.grade({ data, rewards: ["math"] })) verdicts.push(score === 1);
  return { verdicts, seconds: (performance.now() - start) / 1000 };
}

function mathVerify(cases: MathCase[]): Graded {
  const script = packagePath("peers/math_verify_peer.py");
  return JSON.parse(execFileSync(peerPython(), [script], { input: JSON.stringify(cases), encoding: "utf8" }));
}

/** Worked solutions from MATH and GSM8K, each once. Every second one gets its neighbour's gold, and so is wrong. */
function unseenCases(): MathCase[] {
  const math = readRecords(publicData("math-train/train.jsonl"));
  const gsm8k = readRecords(publicData("gsm8k/train.jsonl")).map(({ question, answer }) => ({
    problem: question,
    solution: answer,
    answer: answer.split("#### ").at(-1),
  }));
  const rows: { problem: string; solution: string; answer: string }[] = [...math, ...gsm8k];
  return rows.map(({ problem, solution }, index) => ({
    id: String(index),
    prompt: problem,
    gold: at(rows, index - (index % 2)).answer,
    completion: solution,
    right: index % 2 === 0,
  }));
}

/** The whole command is timed: starting Node, reading the file and printing each verdict. */
function commandRate(cases: MathCase[]): number {
  const folder = mkdtempSync(join(tmpdir(), "rlvr-bench-"));
  try {
    const file = join(folder, "answers.jsonl");
    const lines = cases.map(({ prompt, gold, completion }) =>
      JSON.stringify({ prompt, answer: gold, completion }),
    );
    writeFileSync(file, lines.join("\n"));
    const args = [packagePath("bin/rlvr.js"), "grade", file, "--reward", "math", "--json"];
    const start = performance.now();
    execFileSync(process.execPath, args, { maxBuffer: 2 ** 28 });
    return cases.length / ((performance.now() - start) / 1000);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Math-Verify gets a third of the answers, to keep the benchmark short. Its start-up is not counted. */
function throughCommand(): void {
  const all = unseenCases();
  const third = all.filter((_, index) => index % 3 === 0);
  const theirs = third.length / mathVerify(third).seconds;
  const line = (name: string, cases: MathCase[], rate: number): string[] => [
    name,
    String(cases.length),
    rate.toFixed(0),
    `${(rate / theirs).toFixed(1)}x`,
  ];
  print(
    table([
      ["grader", "answers", "a second", "against Math-Verify"],
      line("Math-Verify", third, theirs),
      ...[third, all].map((cases) => line("rlvr grade", cases, commandRate(cases))),
    ]),
  );
}

function accuracyTable(
  cases: SetCase[],
  graders: Map<string, Graded>,
  counts: (item: SetCase) => boolean,
): string {
  const rows = [...new Set(cases.map(({ set }) => set)), "all"].map((name) => {
    const members = [...cases.entries()].filter(
      ([, item]) => counts(item) && (name === "all" || item.set === name),
    );
    const cells = [...graders.values()].flatMap(({ verdicts }) => {
      const errors = members.filter(([index, { right }]) => verdicts[index] !== right);
      const falseAccepts = errors.filter(([, { right }]) => !right).length;
      return [`${(100 - (100 * errors.length) / members.length).toFixed(2)}%`, String(falseAccepts)];
    });
    return [name, String(members.length), ...cells];
  });
  return table([
    ["set", "answers", ...[...graders.keys()].flatMap((name) => [name, "false accepts"])],
    ...rows,
  ]);
}

function hostileCalls(seed: number): Record<string, () => unknown> {
  const [short, long] = [hostileText(seed, 950), hostileText(seed, 200_000)];
  const [costly, plain] = [costlyExpression(seed), costlyExpression(seed, { latex: false })];
  const lines = (line: (index: number) => string): string => range(190).map(line).join("\n");
  const trace = lines(
    (index) =>
      `EQ[e${index}] ${index % 2 ? "y" : `v${index}`} = ${costlyExpression(seed + (index % 7), { latex: false })}`,
  );
  const prose = long.replace(/.{900}/gs, "$& = 1\n");
  return {
    "math, in a box": () => gradeMath(hostileText(seed + 1, 950), `\\boxed{${short}}`),
    "math, in prose": () => gradeMath(seed % 2 ? "12" : "Monday", long, { prompt: long }),
    "math, many markers": () => gradeMath("12", `The answer is ${short}\n`.repeat(30)),
    "math, long gold": () => gradeMath(long, "12"),
    "math, costly values": () => gradeMath(costlyExpression(seed + 1), `\\boxed{${costly}}`),
    "trace, any text": () => lint({ prompt: long, completion: `GIVEN x = 2\nEQ[a] ${long}` }),
    "trace, costly values": () => lint({ completion: `GIVEN x*y + x = 7\nGOAL y\n${trace}` }),
    "steps, any text": () => lint({ prompt: long, completion: prose, as: "steps" }),
    "steps, costly values": () => lint({ steps: lines(() => `$${costly} = ${plain}$`).split("\n") }),
  };
}

/** A crash ends the run. Each input's time is the better of two, so that a pause of the machine is not counted. */
function fuzz(seeds: number): void {
  const slowest = new Map<string, [ms: number, seed: number]>();
  const time = (call: () => unknown): number => {
    const start = performance.now();
    call();
    return performance.now() - start;
  };
  for (const seed of range(seeds)) {
    for (const [name, call] of Object.entries(hostileCalls(seed))) {
      const record = slowest.get(name)?.[0] ?? 0;
      const first = time(call);
      const ms = first > record ? Math.min(first, time(call)) : first;
      if (ms > record) slowest.set(name, [ms, seed]);
    }
  }
  print(
    table([
      ["input", "slowest (ms)", "seed"],
      ...[...slowest].map(([name, [ms, seed]]) => [name, ms.toFixed(1), String(seed)]),
    ]),
  );
  print(`${seeds * slowest.size} inputs, no crash`);
}

export async function run(args: string[]): Promise<void> {
  if (args[0] === "--fuzz") return fuzz(Number(args[1] ?? 500));
  if (args[0] === "--cli") return throughCommand();
  const cases = Object.entries(labelledMathSets()).flatMap(([set, items]) =>
    items.map((item) => ({ set, ...item })),
  );
  const graders = new Map([["rlvr", await ours(cases)]]);
  if (!args.includes("--alone")) graders.set("Math-Verify", mathVerify(cases));

  print("By the published labels");
  print(accuracyTable(cases, graders, () => true));
  print("\nWithout the labels that are wrong");
  print(accuracyTable(cases, graders, ({ set, id }) => !WRONG_LABELS[set]?.includes(id)));
  print("");
  for (const [name, { seconds }] of graders)
    print(`${name}: ${Math.round(cases.length / seconds)} answers/s`);

  if (!args.includes("--disagreements")) return;
  for (const [index, item] of cases.entries()) {
    const { score, reason = "" } = grade(item);
    if ((score === 1) === item.right) continue;
    const peer =
      graders.get("Math-Verify")?.verdicts[index] === item.right ? " (Math-Verify agrees with it)" : "";
    print(
      `${item.set} ${item.id}: labelled ${item.right ? "right" : "wrong"}${peer}; ${excerpt(reason, 170)}`,
    );
  }
}
