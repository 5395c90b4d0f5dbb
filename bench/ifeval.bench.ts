// `npm run bench -- ifeval RUN [FOLDER]`: a run of recipe:instructions beside its base, on the real IFEval. Answers are
// greedy, of up to 320 tokens, and stored, so a second run costs only its own.
import { basename, join } from "node:path";
import { groupBy, mean } from "../src/base/arrays.js";
import { readLines } from "../src/base/json-lines.js";
import { describeReport } from "../src/cli/eval-report.js";
import { terminalReporter } from "../src/cli/reporter.js";
import { print, table } from "../src/cli/terminal.js";
import { readConfig } from "../src/config/read.js";
import { readRows } from "../src/data/source.js";
import { copiedRuns, lowerWords } from "../src/data/words.js";
import { evaluate, sample } from "../src/index.js";
import { describeChange, percent } from "../src/stats/figures.js";
import { compareProblems } from "../src/stats/problems.js";
import { median } from "../src/stats/summary.js";
import { makeConstraint } from "../src/verify/ifeval/constraints.js";
import { publicData } from "../test/support/public-data.js";

interface Answer {
  prompt: string;
  completion: string;
  correct: boolean;
  instruction_id_list: string[];
  kwargs: object[];
}

const share = (flags: boolean[]): number => mean(flags.map(Number));

function instructionsOf(answers: Answer[]): { problem: string; id: string; followed: boolean }[] {
  return answers.flatMap(({ prompt, completion, instruction_id_list: ids, kwargs }) =>
    ids.map((id, place) => ({
      problem: prompt,
      id,
      followed: completion.trim() !== "" && makeConstraint(id, kwargs[place])(completion),
    })),
  );
}

function figuresOf(answers: Answer[]): Record<string, string> {
  const prompts = share(answers.map(({ correct }) => correct));
  const instructions = share(instructionsOf(answers).map(({ followed }) => followed));
  const unasked = (words: RegExp): Answer[] => answers.filter(({ prompt }) => !words.test(prompt));
  const copies = ({ prompt, completion }: Answer): boolean =>
    copiedRuns(lowerWords(completion), lowerWords(prompt)).length > 0;
  return {
    "strict, by prompt": percent(prompts),
    "strict, by instruction": percent(instructions),
    "their mean": percent((prompts + instructions) / 2),
    "open with a quotation mark, unasked": percent(
      share(unasked(/quot/i).map(({ completion }) => /^\s*["“]/.test(completion))),
    ),
    "copy six words, unasked": percent(share(unasked(/repeat|exact|phrase|rewrite/i).map(copies))),
    "median distinct words": String(
      median(answers.map(({ completion }) => new Set(lowerWords(completion)).size)),
    ),
  };
}

export async function run([model = "runs/instructions", folder = "runs/ifeval"]: string[]): Promise<void> {
  const recipe = readConfig("recipe:instructions") as { model: string; evalData: Record<string, object> };
  const shared = { rewards: ["ifeval"], ...terminalReporter() };
  const answer = async (name: string): Promise<string> => {
    const out = join(folder, `${basename(name)}.jsonl`);
    const data = publicData("ifeval/input_data.jsonl");
    await sample({ model: name, data, samples: 1, temperature: 0, maxTokens: 320, out, ...shared });
    return out;
  };
  const [baseline, completions] = [await answer(recipe.model), await answer(model)];
  const [before, after] = [readLines<Answer>(baseline), readLines<Answer>(completions)];
  const [was, is] = [figuresOf(before), figuresOf(after)];
  print(
    table([
      ["", "base", "trained"],
      ...Object.keys(was).map((name) => [name, `${was[name]}`, `${is[name]}`]),
    ]),
  );

  const trainedRows = await readRows(recipe.evalData["trained-kinds"] as { task: "instructions" });
  const trained = new Set(trainedRows.flatMap((row) => row.instruction_id_list as string[]));
  const earlier = instructionsOf(before);
  const pairs = instructionsOf(after).map((one, place) => ({
    ...one,
    before: earlier[place]?.followed,
    after: one.followed,
  }));
  const parts = [
    ...groupBy(pairs, ({ id }) => (trained.has(id) ? "kinds that were trained" : "kinds never trained")),
    ...groupBy(pairs, ({ id }) => (trained.has(id) ? id : `${id} (never trained)`)),
  ];
  const rows = parts.map(([name, own]) => {
    const change = compareProblems(own);
    return [
      name,
      String(change.pairs),
      percent(change.before),
      percent(change.after),
      describeChange(change),
    ];
  });
  print(`\n${table([["instructions", "prompts", "base", "trained", "change"], ...rows])}\n`);
  print(
    describeReport(
      await evaluate({ completions, baseline, out: join(folder, `${basename(model)}-report`), ...shared }),
    ),
  );
}
