// The trace linter on traces with injected errors, and the step checker on the sets with labelled steps.
// `--misses` lists what was not caught, and what was flagged though sound.
import { at } from "../src/base/arrays.js";
import { Random } from "../src/base/random.js";
import { excerpt, print, table } from "../src/cli/terminal.js";
import { percent } from "../src/stats/figures.js";
import { median } from "../src/stats/summary.js";
import { measureSteps, stepSets } from "../test/support/step-sets.js";
import { gsm8kTraces, injectors, type Sample, taskTraces } from "../test/support/trace-faults.js";
import { verify } from "./built.js";

const { lint } = verify;

function share(count: number, total: number): string {
  return `${count}/${total} (${percent(count / total, 2)})`;
}

function benchTraces(list: boolean): void {
  const gsm8k = gsm8kTraces("test");
  const clean = [...gsm8k.samples, ...taskTraces(120)];
  const times: number[] = [];
  const timedLint = ({ prompt, trace }: Sample) => {
    const start = performance.now();
    const result = lint({ prompt, completion: trace });
    times.push(performance.now() - start);
    return result;
  };
  const verdicts = clean.map(timedLint);
  const total = { traces: 0, caught: 0, named: 0 };
  const rows = Object.entries(injectors).map(([kind, { rule, inject }]) => {
    const results = clean.flatMap(({ prompt, trace }, index) => {
      const faulty = inject(trace.split("\n"), new Random(kind, index))?.join("\n");
      return faulty === undefined ? [] : { faulty, ...timedLint({ prompt, trace: faulty }) };
    });
    const caught = results.filter(({ ok }) => !ok).length;
    const others = results.filter(({ findings }) => !findings.some((finding) => finding.rule === rule));
    if (list) for (const { faulty } of others.slice(0, 2)) print(`No ${rule} for ${kind}:\n${faulty}\n`);
    total.traces += results.length;
    total.caught += caught;
    total.named += results.length - others.length;
    return [kind, rule, share(caught, results.length), share(results.length - others.length, results.length)];
  });
  const all = ["all", "", share(total.caught, total.traces), share(total.named, total.traces)];
  print(table([["injected error", "rule", "caught", "by that rule"], ...rows, all]));
  print(`\nGSM8K test solutions that convert: ${share(gsm8k.samples.length, gsm8k.rows)}`);
  print(`Clean traces with an error: ${share(verdicts.filter(({ ok }) => !ok).length, clean.length)}`);
  print(
    `Clean traces with any finding: ${share(verdicts.filter(({ findings }) => findings.length > 0).length, clean.length)}`,
  );
  print(`Median ${median(times).toFixed(3)} ms a trace, over ${times.length} traces\n`);
  for (const [index, { findings }] of verdicts.entries()) {
    if (list && findings.length > 0)
      print(`${findings[0]?.line}: ${findings[0]?.message}: ${excerpt(at(clean, index).trace, 400)}`);
  }
}

function benchSteps(list: boolean): void {
  const rows = Object.entries(stepSets()).map(([name, solutions]) => {
    const { faulty, found, flaggedAnywhere, sound, falseAlarms } = measureSteps(solutions);
    if (list)
      for (const { id, error } of falseAlarms)
        print(`${name} ${id}, step ${error?.step}: ${excerpt(error?.message ?? "", 200)}`);
    return [name, share(found, faulty), share(flaggedAnywhere, faulty), share(falseAlarms.length, sound)];
  });
  print(table([["set", "first wrong step found", "faulty flagged at any step", "sound flagged"], ...rows]));
}

export async function run(args: string[]): Promise<void> {
  benchTraces(args.includes("--misses"));
  benchSteps(args.includes("--misses"));
}
