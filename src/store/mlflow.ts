// Copies a run's logs to an MLflow server, in the background. Nothing here can fail the run or hold up a step.

import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";
import { isRecord, pick } from "../base/objects.js";
import { withRelativePaths } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import { describeVerdict } from "../stats/verdict.js";
import { keyOf, MlflowApi, type MlflowRun, type Point, type Status } from "./mlflow-api.js";
import { layout, type RunReader } from "./run-reader.js";
import type { Ending } from "./run-records.js";

export interface TrackerOptions extends Pick<Reporter, "onWarning" | "onProgress"> {
  url: string;
  experiment: string;
  /** Where the run belongs, as in `{ study, arm, seed }`. They make its name and its tags. */
  labels?: Record<string, string> | undefined;
}

const pauseAfterFailureMs = 30_000;
const statuses: Record<Ending["how"], Status> = {
  finished: "FINISHED",
  stopped: "KILLED",
  killed: "KILLED",
  failed: "FAILED",
};

/** `{ lora: { rank: 8 } }` as `{ "lora.rank": "8" }`. */
function flatten(value: unknown, path: string): [string, string][] {
  const items = Array.isArray(value) && value.some(isRecord) ? { ...value } : value;
  if (!isRecord(items))
    return [[path, withRelativePaths(typeof value === "string" ? value : JSON.stringify(value))]];
  return Object.entries(items).flatMap(([key, item]) => flatten(item, path ? `${path}.${key}` : key));
}

export class MlflowTracker {
  readonly #run: RunReader;
  readonly #options: TrackerOptions;
  /** Names the run on the server. */
  readonly #idFile: string;
  /** The last step in the logs when this process took the run up. */
  readonly #resumedAt: number;
  #points: Point[] = [];
  #tags: Record<string, string> = {};
  #remote: { api: MlflowApi; id: string; lastSteps: Map<string, number> } | undefined;
  #sending: Promise<void> | undefined;
  #failedAt: number | undefined;

  /** The run has its manifest, and has been cut back to its checkpoint. */
  constructor(run: RunReader, options: TrackerOptions) {
    this.#run = run;
    this.#options = options;
    this.#idFile = join(run.folder, layout.mlflow);
    this.#resumedAt = run.metrics().at(-1)?.step ?? 0;
    this.#sendSoon();
  }

  /** Numbers become metrics named `prefix/NAME`, and texts become tags. */
  add(step: number, prefix: string, values: Record<string, unknown>, time = Date.now()): void {
    for (const [name, value] of Object.entries(values)) {
      const key = keyOf(`${prefix}/${name}`);
      if (typeof value === "string") this.#tags[key] = value;
      else if (Number.isFinite(value))
        this.#points.push({ key, value: Number(value), step, timestamp: Math.round(time) });
    }
    this.#sendSoon();
  }

  /** Sends what is left, with the run's results and how it ended. Never rejects. */
  async close(): Promise<void> {
    try {
      await this.#sending;
      const { how = "failed", reason = "" } = this.#run.ending() ?? {};
      this.#addResults();
      this.#tags["rlvr.ending"] = reason;
      await this.#sending;
      const { api, id } = await this.#send();
      await api.setStatus(id, statuses[how]);
    } catch (error) {
      this.#options.onWarning?.(
        `mlflow: the server does not have all of this run: ${this.#describe(error)}. ` +
          `To send the rest, resume it: rlvr train --resume --out ${withRelativePaths(resolve(this.#run.folder))}`,
      );
    }
  }

  /** An invalid comparison gives its verdict alone, so that no chart shows its figures. */
  #addResults(): void {
    const { steps = 0, comparisons = [] } = this.#run.summary() ?? {};
    for (const comparison of comparisons) {
      const { set, measure, before, after, value: change, low, high, p, verdict } = comparison;
      const figures = verdict === "invalid" ? {} : { before, after, change, low, high, p };
      this.add(steps, `result/${set}/${measure}`, { ...figures, verdict, why: describeVerdict(comparison) });
    }
  }

  #sendSoon(): void {
    if (this.#sending || Date.now() - (this.#failedAt ?? 0) < pauseAfterFailureMs) return;
    const onFailure = (error: unknown): void => {
      if (this.#failedAt === undefined)
        this.#options.onWarning?.(`mlflow: ${this.#describe(error)}. The run goes on, and will try again.`);
      this.#failedAt = Date.now();
    };
    // It starts once the caller has added all that it has.
    this.#sending = Promise.resolve()
      .then(() => this.#send())
      .then(() => {}, onFailure)
      .finally(() => (this.#sending = undefined));
  }

  #describe(error: unknown): string {
    return error instanceof z.ZodError
      ? `${this.#options.url} does not answer as an MLflow server does`
      : messageOf(error);
  }

  /** What fails to arrive stays queued. */
  async #send(): Promise<{ api: MlflowApi; id: string }> {
    this.#remote ??= await this.#connect();
    const { api, id, lastSteps } = this.#remote;
    while (this.#points.length > 0 || Object.keys(this.#tags).length > 0) {
      const batch = this.#points.slice(0, 1000);
      const fresh = batch.filter(({ key, step }) => step > (lastSteps.get(key) ?? -1));
      if (fresh.length > 0) await api.logPoints(id, fresh);
      this.#points.splice(0, batch.length);
      const tags = { ...this.#tags };
      await api.logTexts(id, "tags", tags);
      for (const [key, value] of Object.entries(tags)) if (this.#tags[key] === value) delete this.#tags[key];
    }
    return this.#remote;
  }

  async #connect(): Promise<{ api: MlflowApi; id: string; lastSteps: Map<string, number> }> {
    const { url, labels = {}, onProgress } = this.#options;
    const api = new MlflowApi(url);
    const { config, createdAt, dataHash, device, versions } = this.#run.manifest();
    const experiment = await api.experiment(this.#options.experiment);
    const name = Object.values(labels).join("/") || basename(resolve(this.#run.folder));
    const remote =
      (await this.#earlierRun(api, experiment)) ??
      (await api.createRun(experiment, name, Date.parse(createdAt)));
    const id = remote.info.run_id;
    writeJson(this.#idFile, { id });
    await api.setStatus(id, "RUNNING");

    // A parameter can't change, so a new value of one is a tag.
    const logged = new Map(remote.data.params.map(({ key, value }) => [key, value]));
    const params = flatten(
      pick(config, (key) => key !== "out" && key !== "mlflow"),
      "",
    );
    await api.logTexts(id, "params", Object.fromEntries(params.filter(([key]) => !logged.has(keyOf(key)))));
    const changed = params.filter(([key, value]) => (logged.get(keyOf(key)) ?? value) !== value);
    const about = { ...labels, dataHash, device, versions, now: Object.fromEntries(changed) };
    Object.assign(this.#tags, Object.fromEntries(flatten(about, "rlvr")));

    onProgress?.(`Logging to ${url.replace(/\/+$/, "")}/#/experiments/${experiment}/runs/${id}`, {
      transient: false,
    });
    return { api, id, lastSteps: new Map(remote.data.metrics.map(({ key, step }) => [key, step])) };
  }

  /** MLflow can't forget a point, so a run that holds steps which a kill undid is closed, and not continued. */
  async #earlierRun(api: MlflowApi, experiment: string): Promise<MlflowRun | undefined> {
    const file = this.#idFile;
    const earlier = existsSync(file) ? await api.findRun((readJson(file) as { id: string }).id) : undefined;
    if (earlier?.info.experiment_id !== experiment) return undefined;
    if (earlier.data.metrics.every(({ step }) => step <= this.#resumedAt)) return earlier;
    await api.setStatus(earlier.info.run_id, "KILLED");
    return undefined;
  }
}
