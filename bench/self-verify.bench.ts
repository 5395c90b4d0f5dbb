// A model asked whether a trace is right, beside the linter on the same traces: `[PAIRS] [MODEL]`.
// Each pair is a clean trace and the same with one error. The verdict is the likelier of "Yes" and "No".
import { at, mean, range } from "../src/base/arrays.js";
import { Random } from "../src/base/random.js";
import { print, status, table } from "../src/cli/terminal.js";
import { openPolicy, type Policy } from "../src/rollout/local-model.js";
import { lint } from "../src/verify/lint.js";
import { gsm8kTraces, injectors, type Sample, taskTraces } from "../test/support/trace-faults.js";

/** The kinds of error take turns, and so do GSM8K and the generated tasks where an error fits both. */
function drawPairs(count: number): [clean: Sample, faulty: Sample][] {
  const sources = [gsm8kTraces("test").samples, taskTraces(20)];
  const kinds = Object.values(injectors);
  return range(count).map((index) => {
    const random = new Random("self-verify", index);
    for (let turn = index + Math.floor(index / kinds.length); ; turn++) {
      const clean = random.pick(at(sources, turn % 2));
      const trace = at(kinds, index % kinds.length)
        .inject(clean.trace.split("\n"), random)
        ?.join("\n");
      if (trace) return [clean, { ...clean, trace }];
    }
  });
}

/** The log-odds of "No" against "Yes". */
async function doubt({ model, textFormat }: Policy, { prompt, trace }: Sample): Promise<number> {
  const question = `Problem: ${prompt}\n\nSolution:\n${trace}\n\nIs every line of this solution correct? Answer Yes or No.`;
  const { ids } = textFormat.prompter.prompt({ prompt: question });
  const replies = ["No", "Yes"].map((word) => ({
    prompt: ids,
    completion: textFormat.tokenizer.encode(word),
  }));
  const [no, yes] = (await model.measure(replies, { read: "tokens" })).map(({ logp }) => logp?.[0]);
  return Number(no) - Number(yes);
}

export async function run([
  count = "32",
  name = "HuggingFaceTB/SmolLM2-360M-Instruct",
]: string[]): Promise<void> {
  const pairs = drawPairs(Number(count));
  const policy = await openPolicy({ model: name });
  const doubts: number[][] = [];
  for (const [clean, faulty] of pairs) {
    doubts.push([await doubt(policy, clean), await doubt(policy, faulty)]);
    status(`${doubts.length} of ${pairs.length} pairs`);
  }
  await policy.model.close();
  const linted = pairs.map((pair) =>
    pair.map(({ prompt, trace }) => Number(!lint({ prompt, completion: trace }).ok)),
  );
  const row = (judge: string, scores: number[][]): string[] => {
    const counted = (test: (clean: number, faulty: number) => boolean): string =>
      `${scores.filter((pair) => test(at(pair, 0), at(pair, 1))).length}/${scores.length}`;
    return [
      judge,
      counted((_, faulty) => faulty > 0),
      counted((clean) => clean > 0),
      counted((a, b) => b > a),
    ];
  };
  const heading = ["judge", "errors caught", "clean traces flagged", "doubts the faulty trace more"];
  print(table([heading, row(name, doubts), row("rlvr lint", linted)]));
  const odds = (side: number): string => mean(doubts.map((pair) => at(pair, side))).toFixed(2);
  print(`\nMean log-odds of "No": ${odds(0)} on clean traces, ${odds(1)} on faulty ones`);
}
