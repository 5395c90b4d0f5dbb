// The README.md of an exported folder. Every figure in it is one that the run measured.

import { stringify } from "yaml";
import { withRelativePaths } from "../base/paths.js";
import { isRepoId } from "../hub/repo.js";
import { describeChange, percent, points, signed } from "../stats/figures.js";
import { describeVerdict } from "../stats/verdict.js";
import { describeEnding } from "../store/ending.js";
import type { RunReader } from "../store/run-reader.js";
import type { Comparison } from "../store/run-records.js";
import { recipesOf } from "./repeat-run.js";
import type { ExportSource } from "./source.js";

/** User text stays text: the fence is longer than any run of backticks inside it. */
function fenced(language: string, text: string): string {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\`*_|<>[\]]/g, "\\$&");
}

function comparisonRow(comparison: Comparison): string {
  const { set, measure, pairs, before, after, value, low, high, p } = comparison;
  const level = (figure: number): string => (measure === "loss" ? figure.toFixed(3) : percent(figure));
  const change = describeChange(
    { value, low, high },
    measure === "loss" ? (figure) => signed(figure, 3) : points,
  );
  const cells = [
    plain(set),
    measure,
    pairs,
    level(before),
    level(after),
    change,
    p.toPrecision(2),
    plain(describeVerdict(comparison)),
  ];
  return `| ${cells.join(" | ")} |`;
}

function results(run: RunReader): string[] {
  const summary = run.summary();
  const ending = run.ending();
  if (!summary)
    return [
      `The run had not finished when it was exported, so it has no final results. ${ending ? plain(describeEnding(ending)) : ""}`.trim(),
    ];
  const warnings = summary.warnings.map(
    ({ step, message }) => `- Step ${step}: ${plain(withRelativePaths(message))}`,
  );
  const table = [
    "| Held-out set | Measure | Problems | Before | After | Change | p | Verdict |",
    "| --- | --- | --- | --- | --- | --- | --- | --- |",
    ...summary.comparisons.map(comparisonRow),
  ];
  const { best, steps, perplexity } = summary;
  const { config, model } = run.manifest();
  const trained = best ? `step ${best.step} of ${steps}, which early stopping kept` : `its ${steps} steps`;
  const continued = config.model !== undefined && config.model !== model.name;
  return [
    summary.comparisons.length === 0
      ? `The run took ${steps} steps and was not evaluated on held-out data.`
      : `Measured by the run before and after ${trained}, on the same rows. Accuracy is greedy.` +
        `${continued ? " The run started from weights that were already trained, and Before measures those." : ""}` +
        `\n\n${table.join("\n")}`,
    ...(perplexity
      ? [
          `Perplexity on general text went from ${perplexity.before.toFixed(2)} to ${perplexity.after.toFixed(2)}.`,
        ]
      : []),
    ...(warnings.length > 0 ? [`The run raised these warnings:\n\n${warnings.join("\n")}`] : []),
  ];
}

function training(run: RunReader): string[] {
  const recipes = recipesOf(run.folder);
  return [
    `To repeat it, give ${recipes.length > 1 ? "each config in turn" : "this config"} to \`rlvr train\`, ` +
      "with the files that it names beside it. A reward with no `weight` has weight 1, and what is marked " +
      "as not stored must be supplied. `dataHash` identifies the rows, and is in every run's `run.json`.",
    ...recipes.map(({ out, config, facts }) => {
      const comments = `It ran with:\n${stringify(facts).trimEnd()}`.replace(/^/gm, "# ");
      return fenced(
        "yaml",
        `${stringify({ ...config, out }, { aliasDuplicateObjects: false })}\n${comments}`,
      );
    }),
  ];
}

export function modelCard({ name, run, files, prompt }: ExportSource, format: "peft" | "merged"): string {
  const base = run?.manifest().model ?? files.base;
  const published = base.revision !== undefined && isRepoId(base.name);
  const header = {
    library_name: format === "peft" ? "peft" : "transformers",
    pipeline_tag: "text-generation",
    base_model: published ? base.name : undefined,
    tags: ["rlvr-ts"],
  };
  const baseName = published ? `${base.name} (revision ${base.revision})` : base.name.split(/[\\/]/).at(-1);
  const sections = [
    `---\n${stringify(header)}---`,
    `# ${plain(name)}`,
    `${format === "peft" ? "A LoRA adapter for" : "Weights derived from"} ${plain(baseName ?? "")}, ` +
      "exported with rlvr-ts. The base model's licence applies.",
    ...(run ? ["## Results", ...results(run), "## Training", ...training(run)] : []),
    "## Prompt",
    ...(Object.keys(prompt).length === 0
      ? ["Send the question as the user's turn, through this folder's chat template."]
      : [
          "The model was trained with these settings. This folder's chat template applies them, so send only " +
            "the question, as the user's turn. Pass any stop strings yourself, and fill a `promptTemplate` " +
            "yourself if it reads more than one column.",
          fenced("yaml", stringify(prompt)),
        ]),
  ];
  return `${sections.join("\n\n")}\n`;
}
