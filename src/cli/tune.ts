import { join } from "node:path";
import type { Command } from "commander";
import { resolveRecipes } from "../api/recipes.js";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { shellPath } from "../base/paths.js";
import { resolveConfigPaths } from "../config/inputs.js";
import type { Config } from "../config/keys.js";
import { readConfig } from "../config/read.js";
import { trainConfigShape } from "../config/train.js";
import { count, describeChange, percent, significant } from "../stats/figures.js";
import { caveatOf } from "../stats/verdict.js";
import { folderLabel } from "../store/folder.js";
import { type Candidate, type TuneResult, tune } from "../tune/tune.js";
import { addConfigFlags, configFromFlags } from "./config-flags.js";
import { commandName } from "./format.js";
import { applySettings } from "./options.js";
import { terminalReporter } from "./reporter.js";
import { print, printable, status, table, wrapped } from "./terminal.js";

const mostCandidates = 64;
/** Candidates must be judged on the same problems after the same steps, and a lucky seed is no setting. */
const fixedKeys = [
  "data",
  "evalData",
  "evalSize",
  "splitBy",
  "columns",
  "promptTemplate",
  "steps",
  "seed",
  "out",
];

interface Trial {
  key: string;
  values: string[];
}

function parseTrial(text: string): Trial {
  const [, key = "", list = ""] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
  // A comma inside brackets belongs to a value, as in lora.targets=[q_proj,v_proj],[o_proj].
  const values = [...new Set(list.match(/(?:\[[^\]]*\]|\{[^}]*\}|[^,])+/g)?.map((value) => value.trim()))];
  if (values.length < 2)
    throw new InputError(
      `--try ${text}: give a key and two or more values, as in learningRate=3e-5,1e-4,3e-4`,
    );
  if (fixedKeys.includes(at(key.split("."), 0)))
    throw new InputError(
      `--try ${key}: candidates must share it to be compared. To vary it, use ${commandName} study.`,
    );
  return { key, values };
}

/** Every combination of the trials' values. */
function candidatesOf(base: Config, trials: readonly Trial[]): Candidate[] {
  const amount = trials.reduce((product, { values }) => product * values.length, 1);
  if (amount > mostCandidates)
    throw new InputError(
      `--try: that makes ${amount} candidates, and the most is ${mostCandidates}. Try fewer values.`,
    );
  const combinations = trials.reduce<string[][]>(
    (earlier, { key, values }) =>
      earlier.flatMap((settings) => values.map((value) => [...settings, `${key}=${value}`])),
    [[]],
  );
  return combinations.map((settings) => ({
    name: settings.join(" "),
    config: resolveConfigPaths(applySettings(base, settings), "."),
  }));
}

/** A winner at the end of a range of numbers may have a better neighbour that was not tried. */
function edgesOf(winner: string, trials: readonly Trial[]): string[] {
  return trials.flatMap(({ key, values }) => {
    const numbers = values.map(Number);
    const won = Number(values.find((value) => ` ${winner} `.includes(` ${key}=${value} `)));
    const edge =
      won === Math.max(...numbers) ? "highest" : won === Math.min(...numbers) ? "lowest" : undefined;
    return edge && numbers.length > 2
      ? [`Its ${key} is the ${edge} that was tried, so a better one may lie beyond.`]
      : [];
  });
}

function describeTuning(
  { candidates, rounds, measure, margin, config }: TuneResult,
  trials: readonly Trial[],
): string {
  const write = (value: number | undefined): string =>
    value === undefined ? "" : measure === "loss" ? significant(value) : percent(value);
  const rows = candidates.map(({ name, scores, fault }) => [
    name,
    ...rounds.map((_, round) => write(scores[round]?.[measure])),
    fault ? `dropped: ${at(fault.split(/[:.] /), 0)}` : "",
  ]);
  const [winner, next] = candidates.map(({ name }) => name);
  const lead =
    margin &&
    `Against ${next}, on ${count(margin.pairs, "problem")}: ${describeChange(margin, measure === "loss" ? significant : undefined)}.` +
      (margin.verdict === "unclear" ? " That is no clear difference." : "");
  const notes = [`${winner} did best.`, lead, margin && caveatOf(margin), ...edgesOf(String(winner), trials)]
    .filter(Boolean)
    .join(" ");
  return [
    table([[`${measure} on validation rows`, ...rounds.map((step) => `step ${step}`), ""], ...rows]),
    wrapped(printable(notes)),
    `These rows chose it, so they prove no gain. To train it and measure it on held-out rows:\n  ${commandName} train ${shellPath(config)}`,
  ].join("\n\n");
}

export function define(command: Command): void {
  command
    .argument("<config>", "a YAML or JSON file, or recipe:NAME; flags override its keys")
    .requiredOption(
      "--try <key=a,b,c>",
      "Values to try, as in learningRate=3e-5,1e-4,3e-4. Repeat it to try every combination.",
      (text, earlier: string[] | undefined) => [...(earlier ?? []), text],
    )
    .option(
      "--validation-size <count>",
      "The most training problems to set aside and choose on.",
      Number,
      100,
    );
  addConfigFlags(command, trainConfigShape);
  command
    .option("--json", "Print the result as one JSON object.")
    .action(async (file: string, flags: Config) => {
      const { out: _, ...written } = readConfig(file);
      const { out = join("runs", `${folderLabel(file.replace(/^recipe:|\.\w+$/g, ""))}-tune`), ...base } =
        configFromFlags(written, flags, trainConfigShape);
      if (base.stages)
        throw new InputError("stages: tune takes one run. Put the stage in a config of its own.");
      const validationSize = Number(flags.validationSize);
      if (!Number.isInteger(validationSize) || validationSize < 1)
        throw new InputError("--validation-size must be a whole number from 1");
      const trials = (flags.try as string[]).map(parseTrial);
      const reporter = terminalReporter();
      const candidates = candidatesOf(base, trials);
      for (const candidate of candidates) candidate.config = await resolveRecipes(candidate.config, reporter);
      const onStep = ({ step }: { step: number }): void => status(`step ${step}`);
      const result = await tune(candidates, { ...reporter, onStep, out: String(out), validationSize });
      print(flags.json ? JSON.stringify(result) : describeTuning(result, trials));
    });
}
