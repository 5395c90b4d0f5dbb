// Keeps a vLLM server in step with the policy: a newly named adapter for each step, checked before it is used.

import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import type { z } from "zod";
import { at, mean, range } from "../base/arrays.js";
import { Endpoint } from "../base/endpoint.js";
import { RunError } from "../base/errors.js";
import { deriveSeed } from "../base/random.js";
import type { samplerServerSchema } from "../config/sampler-server.js";
import type { Model } from "../engine/model.js";
import { readArchitecture } from "../model/families/index.js";
import { VllmSource } from "../rollout/vllm.js";
import type { TextFormat } from "../text/prompt.js";

type Options = z.output<typeof samplerServerSchema>;

const probe = { completions: 4, tokens: 16 };

export class SamplerServer {
  readonly #options: Options;
  readonly #endpoint: Endpoint;
  readonly #policy: Model;
  readonly #sampling: { temperature: number; eosIds: readonly number[] };
  readonly #folder: string;
  readonly #closing = new AbortController();
  /** Oldest first. */
  readonly #versions: { source: VllmSource; path: string }[] = [];

  constructor(options: Options, policy: Model, textFormat: TextFormat, temperature: number) {
    this.#options = options;
    this.#endpoint = new Endpoint(options);
    this.#policy = policy;
    this.#sampling = { temperature, eosIds: textFormat.tokenizer.eosIds };
    const root = resolve(options.adapterFolder ?? tmpdir());
    mkdirSync(root, { recursive: true });
    this.#folder = mkdtempSync(join(root, "rlvr-"));
    // The server may run as another user.
    chmodSync(this.#folder, 0o755);
  }

  /** Serves the weights that `step` starts from. Throws unless the server then agrees with the trainer. */
  async publish(
    step: number,
    prompt: number[],
    signal: AbortSignal | undefined,
  ): Promise<{ source: VllmSource; drift: number }> {
    await this.#retire(this.#options.staleness);
    const name = `${basename(this.#folder)}-step-${step}`;
    const path = join(this.#folder, name);
    mkdirSync(path);
    await this.#policy.saveWeights(path);
    const { vocabulary, maxPositions } = readArchitecture(this.#policy.files.folder);
    const adapter = { name, path, vocabulary, maxPositions };
    const source = new VllmSource(this.#endpoint, adapter, this.#closing.signal);
    this.#versions.push({ source, path });
    const drift = await this.#measureDrift(source, prompt, step, signal);
    if (drift <= this.#options.maxDrift) return { source, drift };
    throw new RunError(
      `at step ${step} the sampling server's log-probs differ from the trainer's by ${drift.toFixed(3)} a token, ` +
        `over samplerServer.maxDrift (${this.#options.maxDrift}). It must serve ${this.#policy.files.base.name}, ` +
        "unquantised, with --logprobs-mode processed_logprobs. Then go on with --resume.",
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#retire(0);
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** A step's own rollouts may come from older weights, so their gap can't tell drift from learning. */
  async #measureDrift(
    source: VllmSource,
    ids: number[],
    step: number,
    signal: AbortSignal | undefined,
  ): Promise<number> {
    const seeds = range(probe.completions).map((index) => deriveSeed("drift", step, index));
    const request = { ...this.#sampling, prompts: [{ ids, seeds }], maxTokens: probe.tokens };
    const samples = (await source.sample(request, { signal })).flat();
    const own = await this.#policy.measure(
      samples.map((sample) => ({ prompt: ids, completion: sample.ids })),
      { read: "tokens", temperature: request.temperature, signal },
    );
    return mean(
      samples.flatMap(({ logp }, index) =>
        logp.map((theirs, token) => Math.abs(theirs - at(at(own, index).logp ?? [], token))),
      ),
    );
  }

  async #retire(keep: number): Promise<void> {
    const old = this.#versions.splice(0, Math.max(0, this.#versions.length - keep));
    await Promise.all(old.map(({ source }) => source.unload()));
    for (const { path } of old) rmSync(path, { recursive: true, force: true });
  }
}
