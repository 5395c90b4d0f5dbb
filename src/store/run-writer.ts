// Writing a run's folder. Logs may run ahead of the last checkpoint; resuming cuts them back to it.

import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { replaceFile, syncPath, writeJson } from "../base/files.js";
import { isPlainData } from "../base/json.js";
import { appendLines, readLines, writeLines } from "../base/json-lines.js";
import { withRelativePaths } from "../base/paths.js";
import type { Row } from "../data/types.js";
import { type Progress, restoreCheckpoint, type Stateful, writeCheckpoint } from "./checkpoints.js";
import { recordingEnding } from "./ending.js";
import { isScrap, openFolder } from "./folder.js";
import { writePortable } from "./portable.js";
import { layout, RunReader, stepOf } from "./run-reader.js";
import type {
  EvaluatedRow,
  Evaluation,
  Probe,
  RolloutRecord,
  RunManifest,
  RunSummary,
  RunWarning,
  StepMetrics,
} from "./run-records.js";
import { EventFile } from "./tensorboard.js";

const logs = ["metrics", "warnings", "evaluations", "probes"] as const;

type Event = [step: number, prefix: string, values: Record<string, unknown>];

/** Something that keeps its own copy of the logs. `time` is given for an event of the past. */
interface EventSink {
  add(...event: [...Event, time?: number]): void;
}

const stepEvent = ({ step, ...metrics }: StepMetrics): Event => [step, "train", metrics];
const evaluationEvent = ({ step, set, metrics }: Evaluation): Event => [step, `eval/${set}`, metrics];
const probeEvent = ({ step, perplexity, ece, brier }: Probe): Event => [
  step,
  "probe",
  { perplexity, ece, brier },
];
const warningEvent = ({ step, kind, message }: RunWarning): Event => [step, "warnings", { [kind]: message }];

interface RunInputs {
  inputs?: readonly string[];
  trainedOn?: Iterable<string>;
  heldOut?: Record<string, Row[]>;
}

export class RunWriter extends RunReader {
  #release = (): void => {};
  /** Files written since the last checkpoint, which must reach the disk before the next one does. */
  readonly #unsynced = new Set<string>();
  readonly #sinks: EventSink[] = [];

  /** Takes the folder's lock. Nothing else is written until `start`. */
  static async open(folder: string, { resume }: { resume: boolean }): Promise<RunWriter> {
    const run = new RunWriter(folder);
    run.#release = await openFolder(folder, { manifest: layout.manifest, noun: "a run", resume });
    return run;
  }

  /** `inputs` are the absolute paths in the manifest. */
  start(manifest: RunManifest, { inputs = [], trainedOn = [], heldOut }: RunInputs = {}): void {
    writePortable(this.path("manifest"), manifest, inputs);
    replaceFile(this.path("trainedOn"), (file) => writeFileSync(file, [...trainedOn].join("\n")));
    const records = Object.entries(heldOut ?? {}).flatMap(([set, rows]) => rows.map((row) => ({ set, row })));
    if (records.length > 0 && records.every(({ row }) => isPlainData(row)))
      writeLines(this.path("heldOut"), records);
    appendLines(this.path("metrics"), []);
    if (manifest.config.tensorboard === true) this.copyLogsTo(new EventFile(this.path("tensorboard")));
  }

  /** Restores the last checkpoint, and drops whatever was logged after it. */
  async resume(
    parts: Record<string, Stateful>,
    onDamage: (message: string) => void,
  ): Promise<Progress | undefined> {
    const progress = await restoreCheckpoint(this.path("checkpoints"), parts, onDamage);
    if (!progress && existsSync(this.path("summary"))) {
      throw new InputError(
        `${this.folder} has finished, and its checkpoints are gone, so resuming would train it again from the start. ` +
          "Go on in a new run that names it as the model.",
      );
    }
    const last = progress?.step ?? 0;
    for (const file of logs.map((log) => this.path(log)).filter((path) => existsSync(path))) {
      writeLines(
        file,
        readLines<{ step: number }>(file).filter(({ step }) => step <= last),
      );
    }
    const inner = (["rollouts", "evaluatedRows", "checkpoints", "adapter", "model"] as const).map((part) =>
      this.path(part),
    );
    for (const folder of inner.filter((path) => existsSync(path))) {
      for (const name of readdirSync(folder)) {
        const stale = stepOf(name) > last || isScrap(name);
        if (stale) rmSync(join(folder, name), { recursive: true, force: true });
      }
    }
    return progress;
  }

  logStep(metrics: StepMetrics, rollouts: readonly RolloutRecord[]): void {
    // A run that takes a further step is no longer finished.
    rmSync(this.path("summary"), { force: true });
    if (rollouts.length > 0) {
      mkdirSync(this.path("rollouts"), { recursive: true });
      this.#append(this.rolloutsFile(metrics.step), rollouts);
    }
    this.#append(this.path("metrics"), [metrics]);
    this.#emit(stepEvent(metrics));
  }

  logEvaluation(evaluation: Evaluation, rows: readonly EvaluatedRow[]): void {
    mkdirSync(this.path("evaluatedRows"), { recursive: true });
    writeLines(this.evaluatedRowsFile(evaluation.step, evaluation.set), rows);
    this.#append(this.path("evaluations"), [evaluation]);
    this.#emit(evaluationEvent(evaluation));
  }

  /** Puts evaluations that were graded again in place of the stored ones. One that is not listed is dropped. */
  replaceEvaluations(
    evaluations: readonly { evaluation: Evaluation; rows: readonly EvaluatedRow[] }[],
  ): void {
    // MLflow keeps the old figures, so the new ones go to a new run there.
    rmSync(this.path("mlflow"), { force: true });
    // Step 0's rows are written last. If a kill comes first, they still differ, and the next resume grades all again.
    const write = ({ evaluation, rows }: (typeof evaluations)[number]): void =>
      writeLines(this.evaluatedRowsFile(evaluation.step, evaluation.set), rows);
    evaluations.filter(({ evaluation }) => evaluation.step > 0).forEach(write);
    writeLines(
      this.path("evaluations"),
      evaluations.map(({ evaluation }) => evaluation),
    );
    evaluations.filter(({ evaluation }) => evaluation.step === 0).forEach(write);
  }

  /** Runs `job`, and records how it ends. */
  recordEnding<Result extends { finished: boolean }>(job: () => Promise<Result>): Promise<Result> {
    return recordingEnding(this.path("ending"), job);
  }

  logProbe(probe: Probe): void {
    this.#append(this.path("probes"), [probe]);
    this.#emit(probeEvent(probe));
  }

  logWarning({ message, ...rest }: RunWarning): void {
    const warning = { ...rest, message: withRelativePaths(message) };
    this.#append(this.path("warnings"), [warning]);
    this.#emit(warningEvent(warning));
  }

  async checkpoint(progress: Progress, parts: Record<string, Stateful>): Promise<void> {
    for (const file of this.#unsynced) syncPath(file);
    this.#unsynced.clear();
    await writeCheckpoint(this.path("checkpoints"), progress, parts);
  }

  /** `save` replaces each file atomically. The first time, the folder itself appears at once. */
  async saveWeights(kind: "adapter" | "model", save: (folder: string) => Promise<void>): Promise<void> {
    const folder = this.path(kind);
    if (existsSync(folder)) return save(folder);
    mkdirSync(`${folder}.tmp`, { recursive: true });
    await save(`${folder}.tmp`);
    renameSync(`${folder}.tmp`, folder);
  }

  finish(summary: RunSummary): void {
    writeJson(this.path("summary"), summary);
  }

  /** Releases the lock, and removes the folder if the run never started. */
  close(): void {
    this.#release();
  }

  /** Gives `sink` all that the logs hold, and from then on each new event. */
  copyLogsTo(sink: EventSink): void {
    const steps = this.metrics();
    // The logs hold durations and no dates, so earlier steps are laid end to end up to now.
    const times = [Date.now() - 1000 * sum(steps.map(({ step_time = 0 }) => step_time))];
    for (const { step_time = 0 } of steps) times.push(at(times, -1) + 1000 * step_time);
    const logged = [
      ...steps.map(stepEvent),
      ...this.evaluations().map(evaluationEvent),
      ...this.probes().map(probeEvent),
      ...this.warnings().map(warningEvent),
    ];
    for (const event of logged.sort(([a], [b]) => a - b)) sink.add(...event, times[event[0]]);
    this.#sinks.push(sink);
  }

  #emit(event: Event): void {
    for (const sink of this.#sinks) sink.add(...event);
  }

  #append(file: string, records: readonly unknown[]): void {
    appendLines(file, records);
    this.#unsynced.add(file);
  }
}
