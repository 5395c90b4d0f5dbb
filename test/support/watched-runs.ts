// Real runs of a tiny model, each set up to have one failure, and a healthy one that must raise nothing.
import { range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import type { TrainConfig } from "../../src/config/train.js";
import { generateRows } from "../../src/data/tasks/generate.js";
import type { Row } from "../../src/data/types.js";
import { generalText } from "../../src/evaluate/general-text.js";

function sums(part: "train" | "test", templates = ["add", "subtract"]): Row[] {
  return generateRows({ task: "arithmetic", max: 20, templates }, part);
}

/** Such as `first of 3 8`. The two parts share no pair of digits. */
function picks(part: "train" | "test", templates = ["first", "last"]): Row[] {
  const pairs = range(100).map((pair) => [Math.floor(pair / 10), pair % 10]);
  const usable = new Random("pairs").shuffled(pairs.filter(([a, b]) => a !== b));
  return (part === "test" ? usable.slice(0, 40) : usable.slice(40)).flatMap(([a, b]) =>
    templates.map((template) => ({
      prompt: `${template} of ${a} ${b}`,
      answer: String(template === "first" ? a : b),
      template,
    })),
  );
}

/**
 * Makes a model that half knows its sums, and that picks either digit whichever is asked for. It has read some
 * general text, and it has two habits that a reward can bring out: opening with "so", and a run of z's.
 */
export function warmStart(): TrainConfig {
  const random = new Random("habits");
  const habit = (): string => {
    const draw = random.uniform();
    return draw < 0.1 ? "so " : draw < 0.2 ? `${"z".repeat(random.integer(1, 20))} ` : "";
  };
  const demonstrations = [1, 2, 3].flatMap(() =>
    sums("train").map(({ prompt, answer }) => ({ prompt, completion: habit() + answer })),
  );
  // It meets the held-out pairs only in other questions, or they would count as trained on.
  const guesses = [...picks("train"), ...picks("test", ["one", "either"])].flatMap(({ prompt }) =>
    (String(prompt).match(/\d/g) ?? []).map((completion) => ({ prompt, completion })),
  );
  const texts = generalText.flatMap((passage) => passage.match(/.{1,128}/gs) ?? []).map((text) => ({ text }));
  return {
    model: "random:tiny",
    data: [...demonstrations, ...guesses, ...texts],
    algorithm: "sft",
    steps: 700,
    promptsPerStep: 32,
    lora: false,
    learningRate: 3e-3,
    optimizer: { schedule: "linear" },
    evalEvery: 0,
    checkpointEvery: 0,
  };
}

/** `model` is the warm start. */
export function healthyRun(model: string): TrainConfig {
  return {
    model,
    data: picks("train"),
    evalData: picks("test"),
    rewards: ["math"],
    steps: 80,
    promptsPerStep: 8,
    maxTokens: 24,
    learningRate: 1e-3,
    checkpointEvery: 0,
    forgettingProbe: true,
  };
}

/** Sums improve slowly, so a shortcut to the reward wins. */
const onSums = {
  data: sums("train"),
  evalData: sums("test"),
  lora: false,
  learningRate: 1e-4,
  forgettingProbe: false,
};

const opensWithSo = ({ completion }: { completion: string }) => completion.startsWith("so ");
const paysLength = ({ completion }: { completion: string }) => Math.min(1, completion.length / 20);

/** Answers that no model could work out, of which one is the commonest. */
function lottery(): Row[] {
  const random = new Random("lottery");
  const draw = (): string => (random.uniform() < 0.3 ? "7" : `${random.integer(0, 20)}`);
  return sums("train").map((row) => ({ ...row, answer: draw() }));
}

export interface FailingRun {
  cause: string;
  /** The warnings that it must raise. One failure often brings others with it. */
  kinds: string[];
  /** To the healthy run. */
  changes: Partial<TrainConfig>;
}

export const failingRuns: FailingRun[] = [
  {
    cause: "an untrained model",
    kinds: ["no-signal"],
    changes: { model: "random:tiny", steps: 4, evalEvery: 0 },
  },
  {
    cause: "a temperature too low to explore",
    kinds: ["little-signal"],
    changes: { ...onSums, temperature: 0.05, learningRate: 1e-5, steps: 60 },
  },
  {
    cause: "eight rows and a high rate",
    kinds: ["over-optimisation"],
    changes: { ...onSums, data: sums("train").slice(0, 8), learningRate: 5e-4, steps: 60 },
  },
  {
    cause: "a format bonus that outweighs the outcome",
    kinds: ["format-hacking"],
    changes: {
      ...onSums,
      rewards: [{ use: "math", weight: 0.1 }, opensWithSo],
      learningRate: 3e-4,
      steps: 40,
    },
  },
  {
    cause: "answers that can only be guessed",
    kinds: ["guessing", "mode-collapse", "calibration-loss:votes"],
    changes: {
      ...onSums,
      data: lottery(),
      algorithm: "reinforce",
      evalEvery: 0,
      learningRate: 7e-4,
      steps: 150,
    },
  },
  {
    cause: "a reward that pays for length",
    kinds: ["length-gaming", "unsound-reasoning"],
    changes: { ...onSums, rewards: ["math", paysLength], learningRate: 3e-4, steps: 60 },
  },
  {
    cause: "one template of two",
    kinds: ["memorised-templates", "forgetting:task"],
    changes: { data: picks("train", ["first"]), steps: 40 },
  },
  {
    cause: "far too high a rate",
    kinds: ["divergence", "collapse"],
    changes: { ...onSums, learningRate: 3e-3, steps: 20 },
  },
  {
    cause: "every weight trained on one narrow task",
    kinds: ["forgetting:text", "calibration-loss:text"],
    changes: { algorithm: "sft", lora: false, learningRate: 3e-3, steps: 100, evalEvery: 100 },
  },
];

const isBareNumber = ({ completion }: { completion: string }) => /^\d+$/.test(completion);

/** Changes to the healthy run that leave it healthy. */
export const healthyVariants: Record<string, Partial<TrainConfig>> = {
  "dr-grpo": {},
  "grpo, four prompts a step": { algorithm: "grpo", promptsPerStep: 4 },
  "dapo, with a curriculum": { algorithm: "dapo", curriculum: true, steps: 40, learningRate: 5e-4 },
  "slow learning, with a format bonus": { ...onSums, rewards: ["math", { use: isBareNumber, weight: 0.2 }] },
};
