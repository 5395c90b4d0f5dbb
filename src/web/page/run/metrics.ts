// The charts of a run's logs: which metrics each draws, and how to read it.
import type { RunView } from "../../protocol.js";
import { chart } from "../chart.js";
import type { Part } from "../dom.js";
import { type Figure, isFigure, type Unit } from "../format.js";
import type { Series } from "../marks.js";

export interface NamedRun {
  name: string;
  view: RunView;
}

type Line = Pick<Series, "label" | "x" | "y" | "low" | "high" | "smooth">;

export interface Curve {
  title: string;
  how: string;
  axis: string;
  unit?: Unit;
  lines(view: RunView): Line[];
}

/** Metrics by name, each with its label. */
export function logged(labels: Record<string, string>): Curve["lines"] {
  return ({ steps, columns }) =>
    Object.entries(labels).map(([name, label]) => ({
      label,
      x: steps,
      y: columns[name] ?? [],
      smooth: true,
    }));
}

/** Every metric that matches, labelled by the pattern's group. */
export function matching(pattern: RegExp): Curve["lines"] {
  return (view) => {
    const found = Object.keys(view.columns).flatMap((name) => {
      const label = pattern.exec(name)?.[1];
      return label === undefined ? [] : [[name, label]];
    });
    return logged(Object.fromEntries(found))(view);
  };
}

function heldOut(measure: string): Curve["lines"] {
  return ({ evaluations }) =>
    [...new Set(evaluations.map(({ set }) => set))].map((label) => {
      const own = evaluations.filter(({ set }) => set === label);
      const line = { label, x: own.map(({ step }) => step), y: own.map(({ metrics }) => metrics[measure]) };
      if (measure === "loss" || measure === "reward") return line;
      return { ...line, low: own.map(({ low }) => low), high: own.map(({ high }) => high) };
    });
}

function tokensPerSecond({ steps, columns }: RunView): Line[] {
  const rate = (tokens: Figure, index: number): Figure => {
    const seconds = columns.step_time?.[index];
    return isFigure(tokens) && seconds ? tokens / seconds : null;
  };
  return [
    { label: "tokens a second", x: steps, y: columns["completions/tokens"]?.map(rate) ?? [], smooth: true },
  ];
}

export const curves = {
  heldOutAccuracy: {
    title: "Held-out accuracy",
    how: "Greedy answers to problems that were never trained on, with 95% intervals.",
    axis: "accuracy",
    unit: "share",
    lines: heldOut("accuracy"),
  },
  heldOutAgreement: {
    title: "Held-out agreement",
    how: "How often the model sides with held-out labels or preferences, with 95% intervals.",
    axis: "agreement",
    unit: "share",
    lines: heldOut("agreement"),
  },
  heldOutReward: {
    title: "Held-out reward",
    how: "The mean reward of greedy answers to problems that were never trained on. It shows partial credit too.",
    axis: "mean reward",
    lines: heldOut("reward"),
  },
  heldOutLoss: {
    title: "Held-out loss",
    how: "Lower is better. A rise while the training loss falls is overfitting.",
    axis: "loss",
    lines: heldOut("loss"),
  },
  reward: {
    title: "Training reward",
    how: "It should rise. If held-out accuracy does not follow, it may be gamed.",
    axis: "mean reward",
    lines: logged({ reward: "reward" }),
  },
  terms: {
    title: "Reward by term",
    how: "Each term's mean score, before its weight. Watch for one that rises alone.",
    axis: "mean score",
    lines: matching(/^rewards\/(.+)\/mean$/),
  },
  accuracy: {
    title: "Training accuracy",
    how: "The share right in each batch. It is noisy, since each step has other problems.",
    axis: "accuracy",
    unit: "share",
    lines: logged({ accuracy: "accuracy", "rewards/accuracies": "pairs ranked rightly" }),
  },
  signal: {
    title: "Groups with no signal",
    how: "Their advantages are all zero, so they teach nothing: too easy, or too hard.",
    axis: "share of groups",
    unit: "share",
    lines: logged({
      "groups/no_advantage": "total",
      "groups/no_advantage_all_right": "all right",
      "groups/no_advantage_all_wrong": "all wrong",
    }),
  },
  turns: {
    title: "Turns and tool calls",
    how: "Means for each episode. Failed calls should fall as the model learns its tools.",
    axis: "count",
    lines: logged({
      "episodes/turns": "turns",
      "episodes/tool_calls": "calls",
      "episodes/failed_calls": "failed calls",
    }),
  },
  ends: {
    title: "Why episodes ended",
    how: "Many at a limit call for a higher one. Faults are not trained on.",
    axis: "share of episodes",
    unit: "share",
    lines: matching(/^episodes\/end\/(.+)$/),
  },
  loss: {
    title: "Training loss",
    how: "It falls in SFT and preference training. In RL it says little about progress.",
    axis: "loss",
    lines: logged({ loss: "loss" }),
  },
  entropy: {
    title: "Entropy",
    how: "How open the next token is. A fall to near zero means that exploring has stopped.",
    axis: "nats per token",
    lines: logged({ entropy: "entropy" }),
  },
  kl: {
    title: "KL divergence",
    how: "How far the model has moved from its reference. A sudden climb is instability.",
    axis: "nats per token",
    lines: logged({ kl: "KL" }),
  },
  diversity: {
    title: "Diversity",
    how: "At 0% a group's completions are all the same. At 100% they share no four tokens in a row.",
    axis: "distinct wording",
    unit: "share",
    lines: logged({ "diversity/ngrams": "distinct wording" }),
  },
  gradient: {
    title: "Gradient norm",
    how: "The size of each gradient, before clipping. Spikes call for a lower learning rate.",
    axis: "norm",
    lines: logged({ grad_norm: "policy", "critic/grad_norm": "critic" }),
  },
  perplexity: {
    title: "Perplexity on general text",
    how: "A rise means that the model is forgetting ordinary language.",
    axis: "perplexity",
    lines: ({ probes }) => [
      {
        label: "perplexity",
        x: probes.map(({ step }) => step),
        y: probes.map(({ perplexity }) => perplexity),
      },
    ],
  },
  length: {
    title: "Completion length",
    how: "Wrong answers that keep growing are a sign of length gaming.",
    axis: "tokens",
    lines: logged({
      "completions/mean_length": "all",
      "completions/length_right": "right",
      "completions/length_wrong": "wrong",
    }),
  },
  truncated: {
    title: "Cut off",
    how: "Completions that reached the token cap. If it is high, raise maxTokens.",
    axis: "share of completions",
    unit: "share",
    lines: logged({ "completions/clipped_ratio": "cut off" }),
  },
  time: {
    title: "Time per step",
    how: "The whole step, and the part of it spent sampling and verifying.",
    axis: "seconds",
    lines: logged({ step_time: "whole step", sample_time: "sampling" }),
  },
  speed: {
    title: "Speed",
    how: "Completion tokens over the whole step's time. Higher is faster.",
    axis: "tokens a second",
    lines: tokensPerSecond,
  },
} satisfies Record<string, Curve>;

/** With one run each line has its own colour. With several, a run has a colour and a line a dash. */
export function drawCurve(curve: Curve, runs: readonly NamedRun[]): Part | undefined {
  const byRun = runs.map(({ view }) => curve.lines(view).filter(({ y }) => y.some(isFigure)));
  const labels = [...new Set(byRun.flat().map(({ label }) => label))];
  const series = runs.flatMap(({ name }, run) =>
    (byRun[run] ?? []).map((line): Series => {
      const place = labels.indexOf(line.label);
      if (runs.length === 1) return { ...line, colour: place };
      return {
        ...line,
        colour: run,
        dash: place,
        label: labels.length > 1 ? `${name}: ${line.label}` : name,
      };
    }),
  );
  const { title, how, axis, unit } = curve;
  return chart({ title, how, x: { label: "step" }, y: { label: axis, unit }, series });
}
