// Measures a model, cheapest checks first: config, rewards and rows, and only then the weights.

import { at, sum } from "../base/arrays.js";
import type { OnClose } from "../base/clean-up.js";
import { withCleanUps } from "../base/clean-up.js";
import { InputError } from "../base/errors.js";
import { withRelativePaths } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import { keepingWarnings } from "../base/progress.js";
import { agentKeyOf } from "../config/episodes.js";
import { type EvalConfig, type EvalSettings, longCapOf, resolveEvalConfig } from "../config/evaluate.js";
import { rewardsOf } from "../config/measuring.js";
import { sampleStoreConfig, withSampleStoreConfig } from "../config/stored.js";
import { tagRows } from "../data/problem.js";
import { LocalSource } from "../rollout/local-model.js";
import { RemoteSource } from "../rollout/remote-source.js";
import { Scorers } from "../rollout/rewards.js";
import { currentFormat } from "../store/formats.js";
import { defaultFolder, originOf, SampleStore } from "../store/sample-store.js";
import type { Judges, ProblemOutcome } from "./attempts.js";
import { problemKey } from "./completion-file.js";
import { describeOverlap, trainedOn } from "./lineage.js";
import { readText } from "./perplexity.js";
import type { ProblemSet } from "./problem-sets.js";
import { limitRows, readProblemSets, rulesFor } from "./problem-sets.js";
import { openRankers } from "./rankers.js";
import { writeReport } from "./report/files.js";
import { findingsOf } from "./report/findings.js";
import { habitsOfResults } from "./report/habits.js";
import { divideRows, type Results, recordsOf, sectionsOf } from "./report/sections.js";
import type { EvalReport } from "./report/types.js";
import { type Plan, runSide, textSection } from "./side.js";
import {
  type CompletionFile,
  findAuthor,
  findBaseline,
  readCompletionFile,
  unlikeSides,
} from "./subjects.js";

export type EvalOptions = EvalConfig & Reporter;

function setOfFile({ name, problems }: CompletionFile, settings: EvalSettings): ProblemSet {
  const rows = [...problems.values()].map(({ row }) => row);
  return { name, rows: limitRows(rows, settings), rewards: rewardsOf(settings.rewards, undefined) };
}

function checkOverlap({ name, problems }: CompletionFile, { rows }: ProblemSet, reporter: Reporter): void {
  const shared = rows.filter((row, place) => problems.has(problemKey(row, place))).length;
  if (shared === 0)
    throw new InputError(`baseline: no row of ${name} has the prompt and answer of a problem here`);
  if (shared < rows.length)
    reporter.onWarning?.(
      `${name} has only ${shared} of the ${rows.length} problems, so only those are compared`,
    );
}

async function runEvaluation(settings: EvalSettings, given: Reporter, onClose: OnClose): Promise<EvalReport> {
  const { reporter, warnings } = keepingWarnings(given);
  const scorers = new Scorers(settings, onClose);
  const file = await readCompletionFile(settings.completions, settings, reporter);
  const problemSets = file ? [setOfFile(file, settings)] : await readProblemSets(settings, reporter);
  const main = at(problemSets, 0);
  const divisions = divideRows(main.rows, [settings.by ?? []].flat());
  const scorer = await scorers.open(main.rewards);
  const subject = file ?? (await findAuthor(settings, reporter));
  const baseline = await findBaseline(settings, reporter);
  const agentKey = agentKeyOf(settings);
  if (agentKey && baseline && "problems" in baseline)
    throw new InputError(
      `baseline: a file's completions are no episodes. With ${agentKey}, name a model or a server.`,
    );
  if (baseline && "problems" in baseline) checkOverlap(baseline, main, reporter);
  const subjects = baseline ? [subject, baseline] : [subject];
  const sources = subjects.flatMap((one) => ("problems" in one ? [] : [one]));
  for (const source of sources) onClose(() => source.close());

  const { generalText = baseline instanceof LocalSource && subject instanceof LocalSource } = settings;
  if (generalText && !(subject instanceof LocalSource))
    throw new InputError(
      "generalText needs a model that runs here, and not an endpoint or a file of completions",
    );
  const text = generalText ? await readText(generalText === true ? undefined : generalText) : undefined;
  const judges: Judges = { scorer, rankers: await openRankers(settings, scorers), signal: reporter.signal };
  // A baseline that was trained on a problem spoils it too.
  const trained = new Set([
    ...(await trainedOn(settings.model, reporter)),
    ...(await trainedOn(baseline?.name, reporter)),
  ]);
  const sets: Plan["sets"] = [];
  for (const set of problemSets) {
    const tags = tagRows(set.rows, rulesFor(set.rows, settings), trained);
    const overlap = describeOverlap(withRelativePaths(set.name), tags);
    if (overlap) reporter.onWarning?.(overlap);
    sets.push({ ...set, tags, judges: { ...judges, scorer: await scorers.open(set.rewards) } });
  }

  const origin = originOf(
    "identity" in subject ? await subject.identity() : "a file of completions",
    main.rows,
    settings,
  );
  const served = agentKey !== undefined || sources.some((source) => source instanceof RemoteSource);
  const folder = settings.out ?? defaultFolder("eval", subject.name, origin, served);
  const manifest = {
    job: "eval",
    origin,
    ...sampleStoreConfig(settings),
    wait: !settings.out,
  } as const;
  const store = await SampleStore.open(folder, manifest, reporter);
  onClose(() => store.close());

  const longCap = longCapOf(settings);
  const plan = {
    settings,
    reporter,
    store,
    sets,
    text,
    goesLonger: !agentKey && sources.length === 2 && longCap > settings.maxTokens,
  };
  const own = await runSide(subject, "Model", plan);
  const base = baseline && (await runSide(baseline, "Baseline", plan, own));
  scorers.reportFaults(reporter);

  const resultsOf = (set: number): Results => ({
    model: at(own.problems, set) as ProblemOutcome[],
    baseline: base?.problems[set],
    tags: at(sets, set).tags,
    unlike: baseline && unlikeSides(subject, baseline),
  });
  const sections = sectionsOf(resultsOf(0), divisions, longCap);
  if (!sections)
    throw new InputError(`the outcome reward applies to no row of ${main.name}. Name another with --reward.`);
  const generated = [...own.generated, ...(base?.generated ?? [])];
  const { maxTokens, temperature, seed } = settings;
  const measured: Omit<EvalReport, "findings"> = {
    format: currentFormat,
    accuracy: sections.model.greedy.accuracy.value,
    rows: main.rows.length,
    unjudged: resultsOf(0).model.filter(({ greedy }) => greedy.correct === null).length,
    createdAt: new Date().toISOString(),
    out: store.folder,
    source: file ? "file" : subject instanceof RemoteSource ? "endpoint" : "model",
    names: {
      model: withRelativePaths(subject.name),
      baseline: baseline && withRelativePaths(baseline.name),
      data: withRelativePaths(main.name),
    },
    settings: { maxTokens, temperature, seed, rewards: scorer.terms.map(({ name }) => name) },
    ...sections,
    sets: sets.slice(1).flatMap(({ name }, index) => {
      const { by: _, ...section } = sectionsOf(resultsOf(index + 1), [], longCap) ?? {};
      return "model" in section ? [{ name: withRelativePaths(name), ...section }] : [];
    }),
    habits: await habitsOfResults(main.rows, resultsOf(0), { scorer, settings, signal: reporter.signal }),
    generalText: textSection(own.text, base?.text),
    generated: {
      completions: sum(generated.map(({ completions }) => completions)),
      tokens: sum(generated.map(({ tokens }) => tokens)),
    },
    warnings: warnings.map(withRelativePaths),
  };
  const report = { ...measured, findings: findingsOf(measured) };
  writeReport(
    report,
    sets.flatMap(({ name, rows }, index) =>
      recordsOf(rows, resultsOf(index), index > 0 ? withRelativePaths(name) : undefined),
    ),
  );
  return report;
}

export async function evaluateModel(options: EvalOptions): Promise<EvalReport> {
  const { signal, onProgress, onWarning, ...config } = options;
  const settings = resolveEvalConfig(withSampleStoreConfig("eval", config));
  return withCleanUps((onClose) => runEvaluation(settings, { signal, onProgress, onWarning }, onClose));
}
