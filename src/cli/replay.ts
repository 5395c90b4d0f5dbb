import type { Command } from "commander";
import { groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { type Alternative, type ReplayOptions, type ReplayResult, replay } from "../replay/replay.js";
import { percent } from "../stats/figures.js";
import { parseValue } from "./options.js";
import { print, printable, table } from "./terminal.js";

type ByName = Record<string, unknown[]>;

function list(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((item) => item.trim())];
}

/** Parses `NAME=A,B`, as often as the flag is given. */
function byName(flag: string, example: string): (text: string, earlier?: ByName) => ByName {
  return (text, earlier = {}) => {
    const [, name, written] = /^([^=]+)=(.+)$/.exec(text) ?? [];
    if (!name || !written) throw new InputError(`${flag}: write it as in ${flag} ${example}`);
    const values = parseValue(`[${written}]`, flag) as unknown[];
    return {
      ...earlier,
      [name]: [...(Object.hasOwn(earlier, name) ? (earlier[name] ?? []) : []), ...values],
    };
  };
}

function describeCredit(credit: Alternative["credit"]): string {
  if (credit.mode !== "per-token") return credit.mode;
  return `per-token${credit.gated ? "" : ", ungated"}${credit.centred ? "" : ", uncentred"}`;
}

function describeAlternative(alternative: Alternative): string[] {
  const { term, weight, credit, scale, metrics, shift, flipped, warnings, isOriginal } = alternative;
  const remarks = warnings.filter((warning) => warning.term === term).map(({ kind }) => kind);
  return [
    scale,
    describeCredit(credit),
    String(weight),
    percent(metrics["groups/no_advantage"] ?? 0),
    ...[metrics["groups/advantage_size"], metrics[`terms/${term}/displacement`], shift].map(
      (value) => value?.toFixed(3) ?? "-",
    ),
    percent(flipped),
    [...(isOriginal ? ["as trained"] : []), ...remarks].join(", "),
  ];
}

const header = [
  "divisor",
  "credit",
  "weight",
  "no advantage",
  "size",
  "displacement",
  "shift",
  "flipped",
  "",
];
const legend = `no advantage  groups in which every advantage is zero
size          the mean size of an advantage
displacement  the median by which this reward moves an advantage, in groups whose outcomes differ
shift         the mean distance from the advantages as trained
flipped       completions pushed up where they were pushed down, or the reverse`;

function describeReplay({ notes, original, alternatives }: ReplayResult): string {
  const tables = [...groupBy(alternatives, ({ term }) => term)].map(
    ([term, own]) => `With ${term} changed:\n${table([header, ...own.map(describeAlternative)])}`,
  );
  const warnings = original.warnings.map(({ message }) => `warning: ${message}`);
  const sections = [notes.join(" "), [...original.sentences, ...warnings].join("\n"), ...tables, legend];
  return printable(sections.filter(Boolean).join("\n\n"));
}

export function define(command: Command): void {
  command
    .argument("<run|file>", "a run's folder, or another trainer's rewards as JSON Lines, CSV or Parquet")
    .option(
      "--weight <name=list>",
      "Weights to try, as in trace=0,0.1,1 (repeatable).",
      byName("--weight", "trace=0,0.1,1"),
    )
    .option("--scale <list>", "Divisors to try: group, batch, none or per-term.", list)
    .option(
      "--credit <name=list>",
      "Credit to try, as in trace=unscaled,per-token.",
      byName("--credit", "trace=unscaled"),
    )
    .option("--json", "Print the result as one JSON object.")
    .optionsGroup("To describe another trainer's file:")
    .option("--algorithm <preset>", "What it was trained with. Default: grpo.", (text) =>
      parseValue(text, "--algorithm"),
    )
    .option(
      "--trained-with <name=weight>",
      "A reward's weight in training (repeatable).",
      byName("--trained-with", "format=0.2"),
    )
    .option("--terms <list>", "The columns that hold rewards.", list)
    .option("--outcome <name>", "The reward that decides correctness.")
    .option(
      "--threshold <score>",
      "The outcome's score from which a completion is correct. Default: 1.",
      Number,
    )
    .option("--group-by <column>", "The column that a prompt's completions share.")
    .option("--group-size <count>", "Or: this many completions in a row make a group.", Number)
    .action(async (source: string, { json, weight, scale, trainedWith, ...flags }) => {
      const last = Object.entries((trainedWith ?? {}) as ByName).map(([name, values]) => [
        name,
        values.at(-1),
      ]);
      const options = {
        source,
        weights: weight,
        scales: scale,
        trainedWith: trainedWith && Object.fromEntries(last),
      };
      const result = await replay({ ...flags, ...options } as ReplayOptions);
      print(json ? JSON.stringify(result) : describeReplay(result));
    });
}
