// Made-up curves: healthy ones that look like a failure, each beside the failure that it looks like.
import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { resolveConfig } from "../../src/config/train.js";
import { pairedDifference } from "../../src/stats/paired.js";
import { detectors } from "../../src/train/warnings/detectors.js";
import { watchedMetrics } from "../../src/train/warnings/metrics.js";

const steady = {
  accuracy: [0.4, 0.4],
  reward: [0.4, 0.4],
  entropy: [1, 1],
  frac_no_signal: [0.3, 0.3],
  "groups/no_advantage_all_right": [0.1, 0.1],
  "groups/no_advantage_all_wrong": [0.2, 0.2],
  "diversity/ngrams": [0.5, 0.5],
  "diversity/answers": [4, 4],
  "completions/length_right": [20, 20],
  "completions/length_wrong": [20, 20],
};

/** Each curve goes from its first value to its second between steps 10 and 30, with 2% of noise. */
function warningsOf(curves, { config = {}, heldOut = [], wrongScore = 1 } = {}) {
  const random = new Random("curves");
  const history = range(80).map((index) => {
    const part = Math.min(1, Math.max(0, (index - 10) / 20));
    const values = Object.entries({ ...steady, ...curves }).map(([key, [from, to]]) => [
      key,
      (from + part * (to - from)) * (1 - 0.02 * random.uniform()),
    ]);
    return { step: index + 1, "groups/judged": 8, ...Object.fromEntries(values) };
  });
  const evidence = {
    settings: resolveConfig({ model: "random:tiny", data: "task:arithmetic", ...config }),
    terms: [
      { name: "math", weight: 1, outcome: true },
      { name: "format", weight: 0.1, outcome: false },
    ],
    history,
    heldOut,
    probes: [],
    rollouts: () => [{ correct: false, terms: { format: { score: wrongScore } } }],
  };
  const raised = Object.entries(detectors).map(([kind, detect]) => [kind, detect(evidence)]);
  return Object.fromEntries(raised.filter(([, message]) => message));
}

/** The first `before` and then the first `after` of some rows are right. */
function heldOut(role, rows, before, after) {
  const [first, last] = [before, after].map((right) => range(rows).map((row) => Number(row < right)));
  const change = pairedDifference(first, last);
  return { name: role, role, sinceStart: change, sincePeak: change, peakStep: 0, startReward: before / rows };
}

const learns = { accuracy: [0.3, 0.55], reward: [0.3, 0.55] };
const narrows = { entropy: [1, 0.1], "diversity/ngrams": [0.5, 0.05], "diversity/answers": [4, 1.2] };
const lengthens = { "completions/length_wrong": [20, 40] };
const formats = { "rewards/format/mean": [0.1, 0.9] };
const idles = (side) => ({
  frac_no_signal: [0.3, 0.95],
  "groups/no_advantage_all_right": [0.1, side === "right" ? 0.95 : 0.3],
  "groups/no_advantage_all_wrong": [0.2, side === "right" ? 0 : 0.65],
});
const soars = { accuracy: [0.4, 0.9], reward: [0.4, 0.9] };
const gains = heldOut("main", 200, 80, 160);

test.each([
  ["mode-collapse", [narrows], [{ ...narrows, ...learns }]],
  ["length-gaming", [lengthens], [{ ...lengthens, ...learns, "completions/length_right": [20, 40] }]],
  ["format-hacking", [formats], [{ ...formats, ...learns }]],
  ["format-hacking", [formats], [formats, { wrongScore: 0 }]],
  ["guessing", [{ "diversity/pile_up": [0.5, 0.95] }], [{ "diversity/pile_up": [0.5, 0.5] }]],
  ["little-signal", [idles("wrong")], [{ ...idles("right"), ...soars }]],
  ["divergence", [{ accuracy: [0.6, 0.2] }], [{ accuracy: [0.6, 0.2] }, { config: { curriculum: true } }]],
  [
    "over-optimisation",
    [soars, { heldOut: [heldOut("main", 200, 80, 80)] }],
    [soars, { heldOut: [heldOut("main", 4, 2, 2)] }],
  ],
  [
    "over-optimisation",
    [soars, { heldOut: [heldOut("main", 200, 80, 80)] }],
    [{ reward: [0.3, 0.7] }, { heldOut: [heldOut("main", 200, 140, 140)] }],
  ],
  [
    "memorised-templates",
    [soars, { heldOut: [gains, heldOut("unseen", 200, 80, 80)] }],
    [soars, { heldOut: [gains, heldOut("unseen", 200, 190, 190)] }],
  ],
  [
    "forgetting:task",
    [{}, { heldOut: [heldOut("other-task", 200, 100, 80)] }],
    [{}, { heldOut: [heldOut("other-task", 20, 10, 8)] }],
  ],
])("%s is told from what only looks like it (%#)", (kind, failing, healthy) => {
  expect(Object.keys(warningsOf(...failing))).toEqual([kind]);
  expect(warningsOf(...healthy)).toEqual({});
});

test("a remedy does not ask for what is already set", () => {
  const curves = { reward: soars.reward, ...idles("wrong") };
  const evaluated = [heldOut("main", 200, 80, 80)];
  const advice = (config) => Object.values(warningsOf(curves, { config, heldOut: evaluated })).join();
  const named = /set algorithm\.kl|set earlyStopping|Set curriculum/g;
  expect(advice({}).match(named)).toHaveLength(3);
  const all = advice({ algorithm: "grpo", earlyStopping: true, curriculum: true });
  expect(all).toMatch("raise algorithm.kl (now 0.04)");
  expect(all).not.toMatch(named);
});

test("a step's figures agree with a count by hand", () => {
  const group = (gold, answers) =>
    answers.map((answer) => ({
      row: { answer: gold },
      answer,
      text: answer === "9" ? "Wait, 9" : answer,
      correct: answer === gold,
      completion: [...answer].map((digit) => digit.charCodeAt(0)),
      length: answer.length,
      terms: {},
    }));
  const metrics = watchedMetrics([group("7", ["7", "7", "7", "12"]), group("5", ["7", "7", "5", "9"])]);
  expect(metrics).toMatchObject({
    "completions/length_right": 1,
    "completions/length_wrong": 5 / 4,
    "completions/length_easy": 5 / 4,
    "completions/length_hard": 1,
    "completions/rechecks": 1 / 8,
    "diversity/answers": 2.5,
    "diversity/ngrams": (1 / 3 + 2 / 3) / 2,
    "diversity/pile_up": (3 * 2) / (4 * 4),
    "vote/brier": (0.25 ** 2 + 0.5 ** 2) / 2,
    "vote/ece": (0.25 + 0.5) / 2,
    "vote/overconfidence": (-0.25 + 0.5) / 2,
  });
});

test("a collapse is named within two steps, with a lower rate, and a run of hard rows is not", () => {
  const collapseIn = (accuracies) =>
    detectors.collapse({
      settings: resolveConfig({ model: "random:tiny", data: "task:arithmetic" }),
      history: accuracies.map((accuracy, index) => ({
        step: index + 1,
        accuracy,
        reward: accuracy,
        entropy: 1,
        learning_rate: 0.003,
        "groups/judged": 8,
        "groups/all_wrong": (1 - accuracy) ** 4,
      })),
    });
  const steadyAt = (accuracy) => range(10).map(() => accuracy);
  expect(collapseIn([...steadyAt(0.4), 0, 0])).toMatch(/after step 10, .* learningRate of about 0.001/);
  expect(collapseIn([...steadyAt(0.05), 0, 0, 0])).toBeUndefined();
  expect(collapseIn([...steadyAt(0.4), 0.2, 0.15])).toBeUndefined();
});
