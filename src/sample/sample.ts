// N verified samples for each prompt, written as answers or as training data.

import { existsSync, renameSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { withCleanUps } from "../base/clean-up.js";
import { InputError } from "../base/errors.js";
import { syncPath } from "../base/files.js";
import { keepingWarnings, type Reporter, readingEvents } from "../base/progress.js";
import { agentKeyOf } from "../config/episodes.js";
import { problemRules } from "../config/problem-rules.js";
import {
  type FormatName,
  formatsOf,
  needsVerifier,
  resolveSampleConfig,
  type SampleConfig,
  type SampleSettings,
} from "../config/sample.js";
import { promptColumns } from "../config/shared.js";
import { sampleStoreConfig, withSampleStoreConfig } from "../config/stored.js";
import { refuseHugePrompts } from "../data/problem.js";
import { readRows } from "../data/source.js";
import type { Row } from "../data/types.js";
import { openRankers } from "../evaluate/rankers.js";
import { countHeldOut } from "../evaluate/run-problems.js";
import { findSource } from "../rollout/find-source.js";
import { RemoteSource } from "../rollout/remote-source.js";
import { Scorers } from "../rollout/rewards.js";
import { SampleCollector } from "../rollout/sample-collector.js";
import { defaultFolder, originOf, readSampleManifest, SampleStore } from "../store/sample-store.js";
import { checkPromptTemplate, promptSettingsOf } from "../text/prompt-settings.js";
import { fullSpec, outcomeIndex } from "../verify/spec.js";
import { type Output, type Summary, stagingOf, writeOutputs } from "./outputs.js";

export type SampleOptions = SampleConfig & Reporter;

export interface SampleResult extends Summary {
  /** The folder of stored samples. */
  out: string;
  /** What was written, with its number of rows. */
  files: Output[];
  /** What this call generated. The rest came from the store. */
  generated: { completions: number; tokens: number };
  warnings: string[];
}

function namesFile(out: string | undefined): out is string {
  return out !== undefined && /\.jsonl$/i.test(out);
}

/** A file's samples lie beside it. Only a file that came from them may be replaced. */
function folderBeside(file: string, names: readonly FormatName[]): string {
  if (names.length > 1) throw new InputError(`out: ${file} can hold one format. Name a folder for several.`);
  const folder = file.replace(/\.jsonl$/i, ".samples");
  if (!existsSync(file) || readSampleManifest(folder)) return folder;
  throw new InputError(`out: ${file} exists, and was not written by rlvr sample. Choose another name.`);
}

/** These built-in rewards compare with a row's answer, and can say nothing without one. */
const goldRewards = ["math", "exact", "choice"];

/** New questions have no answers yet. A vote or a learned scorer can still pick among their samples. */
function fittedTo(rows: readonly Row[], settings: SampleSettings): SampleSettings {
  const specs = settings.rewards.map(fullSpec);
  const name = String(specs[outcomeIndex(specs)]?.use);
  if (!goldRewards.includes(name) || rows.some(({ answer }) => answer != null)) return settings;
  if (!needsVerifier(settings)) return { ...settings, rewards: [] };
  throw new InputError(
    `data: no row has an answer for the reward ${name} to check. Name its column with --columns answer=NAME, ` +
      "or write only the format best, picked by --select vote, --orm RUN or --prm RUN.",
  );
}

export async function sampleModel(options: SampleOptions): Promise<SampleResult> {
  const { signal, onProgress, onWarning, ...config } = options;
  const { reporter, warnings } = keepingWarnings({ signal, onProgress, onWarning });
  const given = resolveSampleConfig(withSampleStoreConfig("sample", config));
  const { model, out, columns } = given;
  const names = formatsOf(given);
  const chosen = namesFile(out) ? folderBeside(out, names) : out;

  const rows = await readRows(given.data, {
    ...promptSettingsOf(given),
    columns,
    require: promptColumns(given),
    ...readingEvents(reporter),
  });
  checkPromptTemplate(given, rows);
  refuseHugePrompts(rows, problemRules(given));
  const settings = fittedTo(rows, given);
  const heldOut = names.some((name) => name !== "best") ? countHeldOut(model, rows, problemRules(given)) : 0;
  if (heldOut > 0)
    reporter.onWarning?.(
      `${model} held out ${heldOut} of these prompts. Training on them would spoil that test.`,
    );

  return withCleanUps(async (onClose) => {
    const scorers = new Scorers(settings, onClose);
    const scorer = settings.rewards.length > 0 ? await scorers.open(settings.rewards) : undefined;
    const rankers = await openRankers(settings, scorers);
    const source = await findSource(settings, reporter);
    onClose(() => source.close());
    const origin = originOf(await source.identity(), rows, settings);
    const manifest = { job: "sample", origin, ...sampleStoreConfig(given), wait: !chosen } as const;
    const served = source instanceof RemoteSource || agentKeyOf(settings) !== undefined;
    const folder = chosen ?? defaultFolder("sample", source.name, origin, served);
    const store = await SampleStore.open(folder, manifest, reporter);
    onClose(() => store.close());

    const collector = new SampleCollector(source, rows, await store.log(origin), settings.seed);
    const files = names.map((format) => {
      return { format, file: namesFile(out) ? resolve(out) : join(store.folder, `${format}.jsonl`), rows: 0 };
    });
    for (const output of files) onClose(() => rmSync(stagingOf(output), { force: true }));
    const summary = await writeOutputs(files, { collector, scorer, rankers, settings, reporter });
    collector.checkAuthors(reporter);
    scorers.reportFaults(reporter);
    for (const output of files) {
      syncPath(stagingOf(output));
      renameSync(stagingOf(output), output.file);
    }
    return { out: store.folder, files, ...summary, generated: collector.generated, warnings };
  });
}
