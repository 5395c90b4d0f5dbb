// Successive halving: every candidate trains a few steps, the worse half is dropped, and the rest go on. They are
// judged on validation rows taken from the training rows, so the held-out rows can still prove the winner's gain.

import { existsSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { stringify } from "yaml";
import { at, bestFirst, range } from "../base/arrays.js";
import { InputError, RunError, within } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";
import type { Reporter } from "../base/progress.js";
import { gradersHashOf, hashOf, rewardPrint, sameGraderAdvice } from "../config/content.js";
import type { Config } from "../config/keys.js";
import { inputPaths } from "../config/stored.js";
import { resolveConfig, type TrainConfig } from "../config/train.js";
import type { Metrics } from "../objective/types.js";
import { openFolder } from "../store/folder.js";
import { isRun, RunReader, tuneFile } from "../store/run-reader.js";
import type { Comparison } from "../store/run-records.js";
import type { RunConfig } from "../study/config.js";
import { essentialHashOf, Fingerprinter } from "../study/fingerprint.js";
import { compareRows } from "../train/evaluated-rows.js";
import { type Controls, trainRun } from "../train/train.js";

export interface Candidate {
  /** Its settings, as in `learningRate=1e-4`. */
  name: string;
  config: Config;
}

export interface Standing {
  name: string;
  out: string;
  /** On the validation rows, at each round that it reached. */
  scores: (Metrics & { step: number })[];
  /** Why it was dropped, if that was not for its score. */
  fault?: string;
}

export interface TuneResult {
  out: string;
  /** The winner's config. */
  config: string;
  measure: (typeof measures)[number];
  /** The step at which each round ended. */
  rounds: number[];
  /** From the winner down. */
  candidates: Standing[];
  /** The winner less the runner-up, on the validation rows that chose between them. */
  margin?: Comparison;
}

interface TuneOptions extends Reporter, Pick<Controls, "onStep"> {
  out: string;
  /** The most problems to validate on. */
  validationSize: number;
}

/** The first that the candidates have decides. A loss comes last, since a setting such as DPO's beta changes its scale. */
const measures = ["accuracy", "agreement", "loss"] as const;
const set = "validation";
/** A run that raises one of these seldom recovers, whatever it scores so far. */
const fatalWarnings = ["collapse", "divergence", "non-finite"];

/** The last round ends at half of the run's steps, and each earlier one at half of the next. */
export function roundsFor(candidates: number, steps: number): number[] {
  const count = Math.ceil(Math.log2(candidates));
  if (steps < 2 ** count)
    throw new InputError(
      `steps: ${candidates} candidates need a run of at least ${2 ** count} steps. Raise it, or try fewer.`,
    );
  return range(count).map((round) => Math.ceil(steps / 2 ** (count - round)));
}

/** The run keeps its own number of steps, and so its schedule. It is stopped once it has been measured at `step`. */
async function advance(
  { config }: Candidate,
  standing: Standing,
  step: number,
  options: TuneOptions,
): Promise<void> {
  const { out } = standing;
  const run = (): RunReader => new RunReader(out);
  const measured = (): Metrics | undefined =>
    isRun(out)
      ? run()
          .evaluations()
          .find((evaluation) => evaluation.step === step)?.metrics
      : undefined;
  const reached = new AbortController();
  const { signal, onWarning, onStep, validationSize } = options;
  const own = { evalEvery: step, earlyStopping: false, forgettingProbe: false, mlflow: false } as const;
  try {
    if (!measured()) {
      await trainRun(
        {
          ...(config as TrainConfig),
          ...own,
          out,
          resume: true,
          signal: AbortSignal.any([reached.signal, ...(signal ? [signal] : [])]),
          onStep,
          onWarning: (message) => onWarning?.(`${standing.name}: ${message}`),
          onEvaluation: (evaluation) => void (evaluation.step === step && reached.abort()),
        },
        { validationSize },
      );
    }
  } catch (error) {
    // Outputs that are no longer finite, or a run with no signal, rule a candidate out and say nothing of the others.
    if (!(error instanceof RunError) || !isRun(out) || run().metrics().length === 0) throw error;
    standing.fault = error.message;
    return;
  }
  signal?.throwIfAborted();
  standing.scores.push({ ...measured(), step });
  standing.fault = run()
    .warnings()
    .find((warning) => warning.step <= step && fatalWarnings.includes(warning.kind))?.message;
}

/** Those that went further come first. Rewards break a tie only if every candidate weighs them alike. */
function ranked(standings: readonly Standing[], sameRewards: boolean): Standing[] {
  return bestFirst(standings, ({ scores, fault }) => {
    const { accuracy = 0, agreement = 0, reward = 0, loss = 0 }: Metrics = scores.at(-1) ?? {};
    return [scores.length - (fault ? 0.5 : 0), accuracy, agreement, sameRewards ? reward : 0, -loss];
  });
}

/** Equal for two searches only if the runs of one can stand for those of the other. */
async function searchHashOf(candidates: readonly Candidate[], options: TuneOptions): Promise<string> {
  const fingerprinter = new Fingerprinter(
    { signal: options.signal, onProgress: options.onProgress },
    undefined,
  );
  const prints: unknown[] = [];
  for (const { name, config } of candidates) {
    const { settings, problems } = await within(name, () => fingerprinter.of(config as RunConfig));
    prints.push([name, essentialHashOf(settings), problems, config.seed]);
  }
  return hashOf([options.validationSize, prints]);
}

function marginOf([winner, next]: readonly Standing[], measure: string): Comparison | undefined {
  const step = next?.scores.at(-1)?.step;
  if (!winner || !next || step === undefined) return undefined;
  const rowsOf = ({ out }: Standing): ReturnType<RunReader["evaluatedRows"]> =>
    new RunReader(out).evaluatedRows(step, set);
  return compareRows(set, rowsOf(next), rowsOf(winner)).find((comparison) => comparison.measure === measure);
}

/** With its inputs' paths relative to the file, so that the project can move. */
function writeConfig(config: Config, folder: string): string {
  const paths = inputPaths(config);
  const file = join(folder, "best.yaml");
  const portable = (_: unknown, value: unknown): unknown =>
    typeof value === "string" && paths.includes(value)
      ? `./${relative(folder, value)}`.replace("./../", "../")
      : value;
  writeFileSync(file, stringify(config, portable));
  return file;
}

/** Called again on the same `out`, it goes on. */
export async function tune(candidates: readonly Candidate[], options: TuneOptions): Promise<TuneResult> {
  const { out, onProgress } = options;
  const settings = await Promise.all(
    candidates.map(({ name, config }) => within(name, async () => resolveConfig(config))),
  );
  const rounds = roundsFor(candidates.length, at(settings, 0).steps);
  if (new Set(settings.map(gradersHashOf)).size > 1)
    throw new InputError(
      `--try: the candidates have different outcome rewards, so the laxest would win. ${sameGraderAdvice}`,
    );
  const sameRewards = new Set(settings.map(({ rewards }) => hashOf(rewards.map(rewardPrint)))).size === 1;
  const search = await searchHashOf(candidates, options);
  const file = join(out, tuneFile);
  const release = await openFolder(out, { manifest: tuneFile, noun: "a search", resume: true });
  try {
    if (existsSync(file) && (readJson(file) as { search?: string }).search !== search)
      throw new InputError(
        `${out} holds a search with other candidates, data or settings. Choose another --out.`,
      );
    writeJson(file, { search, rounds });
    const standings = new Map(
      candidates.map((candidate): [Standing, Candidate] => {
        const folder = encodeURIComponent(candidate.name).replace(/%3D/g, "=").replace(/%20/g, ",");
        return [{ name: candidate.name, out: join(out, folder), scores: [] }, candidate];
      }),
    );
    let left = [...standings.keys()];
    for (const step of rounds) {
      for (const standing of left) {
        onProgress?.(`Training ${standing.name} to step ${step}`, { transient: false });
        await within(standing.name, () =>
          advance(standings.get(standing) as Candidate, standing, step, options),
        );
      }
      const sound = ranked(
        left.filter(({ fault }) => !fault),
        sameRewards,
      );
      if (sound.length === 0) {
        const faults = left.map(({ name, fault }) => `\n  ${name}: ${fault}`);
        throw new RunError(`no candidate came through to step ${step}:${faults.join("")}`);
      }
      left = sound.slice(0, Math.ceil(left.length / 2));
    }
    const order = ranked([...standings.keys()], sameRewards);
    const winner = at(order, 0);
    const measure = measures.find((name) => at(winner.scores, -1)[name] !== undefined) ?? "loss";
    const config = writeConfig((standings.get(winner) as Candidate).config, out);
    const result = {
      out,
      config,
      measure,
      rounds,
      candidates: order,
      margin: marginOf(order, measure),
    } as const;
    writeJson(file, { search, ...result });
    return result;
  } finally {
    release();
  }
}
