// The few calls of MLflow's REST API that tracking needs, within its limits on names and sizes.

import { z } from "zod";
import { chunks } from "../base/arrays.js";
import { Endpoint } from "../base/endpoint.js";
import { HttpError } from "../base/http.js";

export interface Point {
  key: string;
  value: number;
  step: number;
  timestamp: number;
}

export type Status = "RUNNING" | "FINISHED" | "KILLED" | "FAILED";

const pairs = z.array(z.object({ key: z.string(), value: z.string().default("") })).default([]);
const runSchema = z.object({
  run: z.object({
    info: z.object({ run_id: z.string(), experiment_id: z.string(), lifecycle_stage: z.string().optional() }),
    data: z
      .object({
        params: pairs,
        /** Each metric's latest point. */
        metrics: z.array(z.object({ key: z.string(), step: z.coerce.number().default(0) })).default([]),
      })
      .prefault({}),
  }),
});

export type MlflowRun = z.output<typeof runSchema>["run"];

/** A name that MLflow takes. It refuses most punctuation, and anything that reads as a relative path. */
export function keyOf(name: string): string {
  const parts = name
    .replace(/[^\p{L}\p{N}_\-. /]/gu, "_")
    .slice(0, 250)
    .split("/");
  return parts.map((part) => part.replace(/^\.+|[. ]$|^$/g, "_")).join("/");
}

function pairsOf(texts: Record<string, string>): { key: string; value: string }[] {
  return Object.entries(texts).map(([key, value]) => ({ key: keyOf(key), value: value.slice(0, 5000) }));
}

/** From the variables that MLflow's own client reads. */
function credentials(): { scheme: string; key: string } | undefined {
  const {
    MLFLOW_TRACKING_USERNAME: user,
    MLFLOW_TRACKING_PASSWORD: password,
    MLFLOW_TRACKING_TOKEN: token,
  } = process.env;
  if (user && password)
    return { scheme: "Basic", key: Buffer.from(`${user}:${password}`).toString("base64") };
  return token ? { scheme: "Bearer", key: token.trim() } : undefined;
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof HttpError && error.message.includes("RESOURCE_DOES_NOT_EXIST")) return undefined;
  throw error;
}

export class MlflowApi {
  readonly #endpoint: Endpoint;

  constructor(url: string) {
    this.#endpoint = new Endpoint({ url, timeout: 10, retries: 0, concurrency: 1 }, credentials());
  }

  /** The id of the experiment with this name, which is made if need be. */
  async experiment(name: string): Promise<string> {
    const idSchema = z.object({ experiment_id: z.string() });
    const find = async (): Promise<string> => {
      const reply = await this.#call("experiments/get-by-name", { query: { experiment_name: name } });
      return z.object({ experiment: idSchema }).parse(reply).experiment.experiment_id;
    };
    const found = await find().catch(unlessMissing);
    if (found !== undefined) return found;
    // Another process may make it first.
    return this.#call("experiments/create", { body: { name } }).then(
      (reply) => idSchema.parse(reply).experiment_id,
      (error: unknown) => find().catch(() => Promise.reject(error)),
    );
  }

  async findRun(id: string): Promise<MlflowRun | undefined> {
    const reply = await this.#call("runs/get", { query: { run_id: id } }).catch(unlessMissing);
    const run = reply === undefined ? undefined : runSchema.parse(reply).run;
    return run?.info.lifecycle_stage === "deleted" ? undefined : run;
  }

  async createRun(experiment: string, name: string, startTime: number): Promise<MlflowRun> {
    const body = { experiment_id: experiment, run_name: name, start_time: startTime };
    return runSchema.parse(await this.#call("runs/create", { body })).run;
  }

  async setStatus(id: string, status: Status): Promise<void> {
    const end = status === "RUNNING" ? {} : { end_time: Date.now() };
    await this.#call("runs/update", { body: { run_id: id, status, ...end } });
  }

  async logTexts(id: string, kind: "params" | "tags", texts: Record<string, string>): Promise<void> {
    for (const batch of chunks(pairsOf(texts), 100))
      await this.#call("runs/log-batch", { body: { run_id: id, [kind]: batch } });
  }

  /** At most 1,000. */
  async logPoints(id: string, points: readonly Point[]): Promise<void> {
    await this.#call("runs/log-batch", { body: { run_id: id, metrics: points } });
  }

  #call(path: string, options: { body?: object; query?: Record<string, string> }): Promise<unknown> {
    return this.#endpoint.request(`/api/2.0/mlflow/${path}`, options);
  }
}
