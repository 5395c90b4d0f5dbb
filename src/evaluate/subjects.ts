// The two sides of an evaluation: the model, and its baseline. Either may be a file of completions.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "../base/errors.js";
import { withRelativePaths } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import type { EvalSettings } from "../config/evaluate.js";
import { runConfigOf } from "../config/measuring.js";
import type { DataSource } from "../data/source.js";
import { trainsScorer } from "../objective/presets.js";
import { findSource, isUrl } from "../rollout/find-source.js";
import type { NamedSource } from "../rollout/types.js";
import { isRun, pipelineFile, RunReader } from "../store/run-reader.js";
import { readCompletions, type WrittenProblem } from "./completion-file.js";
import { nameOfSource } from "./problem-sets.js";

export interface CompletionFile {
  name: string;
  problems: Map<string, WrittenProblem>;
}

export type Subject = NamedSource | CompletionFile;

export async function readCompletionFile(
  source: DataSource | undefined,
  { columns }: EvalSettings,
  reporter: Reporter,
): Promise<CompletionFile | undefined> {
  if (source === undefined) return undefined;
  const file = { name: nameOfSource(source), problems: await readCompletions(source, columns, reporter) };
  if (lacksGreedy(file)) {
    reporter.onWarning?.(
      `${file.name} has several completions of a problem and marks none with greedy: true, so accuracy is that of the first`,
    );
  }
  return file;
}

function lacksGreedy(subject: Subject): boolean {
  return "problems" in subject && [...subject.problems.values()].some(({ guessed }) => guessed);
}

/** A model's greedy answers beat its own samples, so setting one against the other would show a gain from nothing. */
export function unlikeSides(model: Subject, baseline: Subject): string | undefined {
  if (lacksGreedy(model) === lacksGreedy(baseline)) return undefined;
  return (
    `A sample stands in for each greedy answer of ${withRelativePaths((lacksGreedy(model) ? model : baseline).name)}, and not on the other side. ` +
    "Add its greedy answers, with greedy: true."
  );
}

/** The model or the server that is to write the completions. */
export async function findAuthor(settings: EvalSettings, reporter: Reporter): Promise<NamedSource> {
  const { model } = settings;
  const use = (runConfigOf(model)?.algorithm as { use?: string } | undefined)?.use ?? "";
  if (trainsScorer(use)) {
    throw new InputError(
      `${model} scores answers and writes none. Evaluate a model with --samples 16 --${use === "prm" ? use : "orm"} ${model}`,
    );
  }
  return findSource(settings, reporter);
}

/** A key goes only to the server that it was given for. */
function findServer(
  server: { url: string; apiKeyEnv?: string },
  settings: EvalSettings,
  reporter: Reporter,
): Promise<NamedSource> {
  const { endpoint, model } = settings;
  const own = typeof endpoint === "object" ? endpoint : { url: endpoint ?? model, apiKeyEnv: undefined };
  const hostOf = (url: string): string => (URL.canParse(url) ? new URL(url).origin : url);
  const isOther = isUrl(own.url) && hostOf(own.url) !== hostOf(server.url);
  const apiKeyEnv = isOther ? undefined : (own.apiKeyEnv ?? settings.apiKeyEnv);
  return findSource(
    { ...settings, model: undefined, endpoint: server as EvalSettings["endpoint"], apiKeyEnv },
    reporter,
  );
}

/** A pipeline reads as its last stage, which began from the stage before. The user began from what the first did. */
function firstRunOf(model: string): RunReader {
  let run = new RunReader(model);
  if (!existsSync(join(model, pipelineFile))) return run;
  const root = dirname(run.ownFolder());
  for (;;) {
    const start = String(run.manifest().config.model);
    if (!isRun(start) || dirname(new RunReader(start).ownFolder()) !== root) return run;
    run = new RunReader(start);
  }
}

/** The baseline gets the model's prompt settings, so that only the weights differ. */
export async function findBaseline(settings: EvalSettings, reporter: Reporter): Promise<Subject | undefined> {
  const { baseline, model } = settings;
  const plain = { ...settings, endpoint: undefined, revision: undefined };
  if (baseline === false) return undefined;
  if (typeof baseline === "object") return findServer(baseline, settings, reporter);
  if (typeof baseline === "string") {
    if (/^https?:/i.test(baseline)) return findServer({ url: baseline }, settings, reporter);
    if (existsSync(baseline) && statSync(baseline).isFile())
      return readCompletionFile(baseline, settings, reporter);
    return findSource({ ...plain, model: baseline }, reporter);
  }
  if (model === undefined || !isRun(model)) {
    if (baseline)
      throw new InputError(
        "baseline: only a run knows its starting model. Name one, as in --baseline MODEL.",
      );
    return undefined;
  }
  const { config, model: base } = firstRunOf(model).manifest();
  const start = String(config.model);
  const revision = base.name === start ? base.revision : undefined;
  return findSource({ ...plain, model: start, revision }, reporter).catch((error: unknown) => {
    if (baseline || !(error instanceof InputError)) throw error;
    reporter.onWarning?.(`there is no baseline, since the run's starting model is gone: ${error.message}`);
    return undefined;
  });
}
