// A config for every method, on the task of letters.ts.
import { readFileSync } from "node:fs";
import type { TrainResult } from "../../src/api/train.js";
import { packagePath } from "../../src/base/paths.js";
import type { TrainConfig } from "../../src/config/train.js";
import { onlinePresets } from "../../src/objective/presets.js";
import { scratch } from "./cli.js";
import { dataFile, jsonLines } from "./data-file.js";
import { letters, lettersFile, trainGuesser } from "./letters.js";

type Letter = (typeof letters)[number];
/** `flipped` calls the right answer wrong, and a wrong one right. */
type Layout = (row: Letter, flipped: boolean, index: number) => object;

const demonstration: Layout = (row, flipped) => ({ ...row, completion: flipped ? row.wrong : row.answer });
const pair: Layout = ({ prompt, answer, wrong }, flipped) => {
  const [chosen, rejected] = flipped ? [wrong, answer] : [answer, wrong];
  return { prompt, answer, chosen, rejected };
};
const outcome: Layout = ({ prompt, answer, wrong }, flipped, index) => {
  const completion = index % 2 ? answer : wrong;
  return { prompt, completion, label: (completion === answer) !== flipped };
};
const stepwise: Layout = ({ prompt, answer, guess, wrong }, flipped, index) => {
  const steps = [index % 2 ? answer : wrong, guess];
  return { prompt, completions: steps, labels: steps.map((step) => (step === answer) !== flipped) };
};

const cispo = dataFile("cispo.ts", readFileSync(packagePath("examples/cispo.ts")));

export const online = { data: lettersFile(), rewards: ["exact"], steps: 24, promptsPerStep: 6, groupSize: 6 };
const offline = { rewards: ["exact"], steps: 24, promptsPerStep: 16 };
const scorer = { steps: 60, promptsPerStep: 16, lora: false };

/** `flipped` turns the reward or the training labels round. The held-out rows stay true. */
export function everyMethod({ flipped = false } = {}): [string, Partial<TrainConfig>][] {
  const rows = (layout: Layout) => {
    const fileOf = (some: Letter[], flip: boolean) =>
      dataFile("rows.jsonl", jsonLines(some.map((row, index) => layout(row, flip, index))));
    return { data: fileOf(letters.slice(60), flipped), evalData: fileOf(letters.slice(0, 60), false) };
  };
  const rewarded = { ...online, rewards: [{ use: "exact", weight: flipped ? -1 : 1 }] };
  return Object.entries({
    ...Object.fromEntries(Object.keys(onlinePresets).map((use) => [use, { ...rewarded, algorithm: use }])),
    cispo: { ...rewarded, algorithm: { use: "dapo", loss: cispo } },
    sft: { ...offline, algorithm: "sft", ...rows(demonstration) },
    // The default beta suits replies of many tokens, and these have one.
    dpo: { ...offline, algorithm: { use: "dpo", beta: 1 }, ...rows(pair) },
    "ln-dpo": { ...offline, algorithm: "ln-dpo", ...rows(pair) },
    simpo: { ...offline, algorithm: "simpo", ...rows(pair) },
    "reward-model": { ...scorer, algorithm: "reward-model", ...rows(pair) },
    orm: { ...scorer, algorithm: "orm", ...rows(outcome) },
    prm: { ...scorer, algorithm: "prm", ...rows(stepwise) },
  });
}

/** A policy's greedy accuracy, or how often a scorer agrees with the labels, before and after. */
export function heldOutChange({ comparisons }: TrainResult) {
  const find = (name: string) => comparisons.find(({ measure }) => measure === name);
  return find("accuracy") ?? find("agreement");
}

export function configOf(model: string, own: Partial<TrainConfig>) {
  const common = { maxTokens: 3, learningRate: 3e-3, evalSize: 60, evalEvery: 1000, checkpointEvery: 0 };
  return { model, ...common, ...own, out: scratch() } as TrainConfig & { out: string };
}

/** An online run that learns within its few steps, and holds nothing out. */
export async function shortJob() {
  return {
    ...online,
    model: await trainGuesser(),
    steps: 16,
    maxTokens: 3,
    learningRate: 3e-3,
    evalEvery: 0,
  };
}
