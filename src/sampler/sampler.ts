// Continuous batching. Each step runs one pass over the next token of every running completion and the
// prompts that were just let in. A prompt runs once for its group, and a prefix that all of a request's
// prompts share runs once for all. Who is let in depends on order and size alone, never on timing.
import { at, chunks, groupBy, range, sharedLength, sum } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import { uniformAt } from "../base/random.js";
import { Decoder, type PackedTokens } from "../model/decoder.js";
import type { Network } from "../model/network.js";
import type { Span } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope } from "../tensor/tensor.js";
import { integers, toFloats } from "../tensor/transfer.js";
import { KvCache } from "./kv-cache.js";
import { rankTokens, wantsRanking } from "./truncation.js";
import type { DrawnToken, Sample, SampleEvents, SampleRequest } from "./types.js";

/** Prompt tokens let in per step, which bounds the step's memory. A longer prompt goes in alone. */
const prefillTokens = 1024;

/** Cached tokens that several completions attend to. */
interface Prefix {
  tokens: readonly number[];
  /** Completions that still need it. */
  users: number;
  span?: Span;
}

export interface Job extends SampleEvents {
  request: SampleRequest;
  /** Makes one completion's watcher, which is fed each token and says when a stop string is complete. */
  watchForStop?: () => (id: number) => boolean;
  onEnd(): void;
}

interface Row {
  job: Job;
  prompt: number;
  index: number;
  seed: number;
  limit: number;
  prefixes: Prefix[];
  group: { samples: Sample[]; running: number };
  span?: Span;
  stops?: (id: number) => boolean;
}

interface Batch extends PackedTokens {
  slots: number[];
  /** For each running row, the packed token that predicts its next one. */
  reads: number[];
}

function sampleOf(row: Row): Sample {
  return at(row.group.samples, row.index);
}

function spansOf(prefixes: Prefix[]): Span[] {
  return prefixes.flatMap((prefix) => prefix.span ?? []);
}

function append(batch: Batch, tokens: readonly number[], keyStart: number, context: Span[]): void {
  const position = sum(context.map((span) => span.count));
  tokens.forEach((token, offset) => {
    batch.tokens.push(token);
    batch.positions.push(position + offset);
    batch.slots.push(keyStart + offset);
  });
  batch.segments.push({ count: tokens.length, keyStart, context });
}

export class Sampler {
  readonly #network: Network;
  readonly #cache: KvCache;
  /** Rows that start together, from one pass over their prompt. */
  #waiting: Row[][] = [];
  #running: Row[] = [];
  readonly #rowsLeft = new Map<Job, number>();

  readonly #int8: boolean;

  constructor(network: Network, { int8 = false }: { int8?: boolean } = {}) {
    this.#network = network;
    this.#int8 = int8;
    this.#cache = new KvCache(network.weights);
  }

  get busy(): boolean {
    return this.#rowsLeft.size > 0;
  }

  add(job: Job): void {
    const { prompts, maxTokens } = job.request;
    const { architecture, backend } = this.#network.weights;
    // With room for at least one more token.
    for (const { ids } of prompts) this.#network.checkTokens([...ids, 0], ids.length);
    const total = sum(prompts.map(({ seeds }) => seeds.length));
    if (total === 0) return void job.onEnd();
    const openings = prompts.map(({ ids }) => ids.slice(0, -1));
    const shared: Prefix = { tokens: at(openings, 0).slice(0, sharedLength(openings)), users: total };
    prompts.forEach(({ ids, seeds }, prompt) => {
      const samples = seeds.map((): Sample => ({ ids: [], logp: [], entropy: [], truncated: false }));
      const group = { samples, running: seeds.length };
      const limit = Math.min(maxTokens, architecture.maxPositions - ids.length);
      for (const indices of chunks(range(seeds.length), backend.budget.rows / 2)) {
        const own: Prefix = { tokens: ids.slice(shared.tokens.length), users: indices.length };
        const prefixes = shared.tokens.length > 0 ? [shared, own] : [own];
        this.#waiting.push(
          indices.map((index) => ({ job, prompt, index, seed: at(seeds, index), limit, prefixes, group })),
        );
      }
    });
    this.#rowsLeft.set(job, total);
  }

  /** Drops what is left of a job, without calling `onEnd`. */
  cancel(job: Job): void {
    for (const row of [...this.#running, ...this.#waiting.flat()]) if (row.job === job) this.#retire(row);
    this.#running = this.#running.filter((row) => row.job !== job);
    this.#waiting = this.#waiting.filter((rows) => at(rows, 0).job !== job);
  }

  /** Gives every running completion one more token. */
  step(): void {
    const batch: Batch = { tokens: [], positions: [], segments: [], slots: [], reads: [] };
    for (const row of this.#running) {
      const { ids } = sampleOf(row);
      const { start } = row.span as Span;
      const written = ids.length - 1;
      const context = [...spansOf(row.prefixes), ...(written > 0 ? [{ start, count: written }] : [])];
      batch.reads.push(batch.tokens.length);
      append(batch, ids.slice(-1), start + written, context);
    }
    this.#admit(batch);
    this.#draw(batch);
    const rows = this.#running;
    for (const [job, own] of groupBy(rows, (row) => row.job)) job.onTokens?.(own.map(latestToken));
    this.#running = rows.filter((row) => !this.#ends(row));
  }

  #admit(batch: Batch): void {
    const decoding = batch.tokens.length;
    for (let rows = this.#waiting[0]; rows; rows = this.#waiting[0]) {
      const { prefixes, limit } = at(rows, 0);
      const fresh = prefixes.filter((prefix) => !prefix.span);
      const tokens = sum(fresh.map((prefix) => prefix.tokens.length));
      const prefilled = batch.tokens.length - decoding;
      const fits =
        this.#running.length + rows.length <= this.#network.weights.backend.budget.rows &&
        (prefilled === 0 || prefilled + tokens <= prefillTokens) &&
        this.#cache.hasRoom(tokens + rows.length * limit);
      if (!fits && this.#running.length > 0) return;
      for (const prefix of fresh) {
        const context = spansOf(prefixes);
        prefix.span = this.#cache.reserve(prefix.tokens.length);
        append(batch, prefix.tokens, prefix.span.start, context);
      }
      for (const row of rows) {
        row.span = this.#cache.reserve(limit);
        row.stops = row.job.watchForStop?.();
        batch.reads.push(batch.tokens.length - 1);
        this.#running.push(row);
      }
      this.#waiting.shift();
    }
  }

  /** Reading the drawn tokens is the step's one wait on the device, unless a request wants tokens ranked. */
  #draw(batch: Batch): void {
    const weights = this.#int8 ? this.#network.int8Weights() : this.#network.weights;
    const { backend } = weights;
    const draws = this.#running.map((row) => {
      const { temperature } = row.job.request;
      if (temperature === 0) return { scale: 1, uniform: -1 };
      return { scale: 1 / temperature, uniform: uniformAt(row.seed, sampleOf(row).ids.length) };
    });
    scope(() => {
      const decoder = new Decoder(weights, batch, this.#cache.writer(batch.slots));
      const reads = [...new Set(batch.reads)];
      let logits = backend.project(this.#network.trunk(decoder, reads), weights.head);
      if (reads.length < draws.length) {
        const copies = batch.reads.map((read) => reads.indexOf(read));
        logits = ops.indexSelect(logits, 0, integers(copies, [copies.length], backend.device));
      }
      const drawn = toFloats(backend.draw(logits, draws));
      if (!drawn.every(Number.isFinite)) {
        throw new RunError(
          "the model's outputs are not finite. If it was being trained, lower learningRate.",
        );
      }
      this.#running.forEach((row, index) => {
        const { request } = row.job;
        const sample = sampleOf(row);
        const ranking = wantsRanking(request)
          ? rankTokens(toFloats(ops.narrow(logits, 0, index, 1)), at(draws, index), request)
          : {};
        sample.ids.push(ranking.drawn?.id ?? at(drawn, 3 * index));
        sample.logp.push(ranking.drawn?.logp ?? at(drawn, 3 * index + 1));
        sample.entropy.push(at(drawn, 3 * index + 2));
        if (!ranking.alternatives) return;
        sample.alternatives ??= [];
        sample.alternatives.push(ranking.alternatives);
      });
    });
  }

  #ends(row: Row): boolean {
    const { job, group } = row;
    const sample = sampleOf(row);
    const token = at(sample.ids, -1);
    const finished = job.request.eosIds.includes(token) || row.stops?.(token);
    if (!finished && sample.ids.length < row.limit) return false;
    sample.truncated = !finished;
    this.#retire(row);
    if (--group.running === 0) job.onGroup?.(row.prompt, group.samples);
    if (!this.#rowsLeft.has(job)) job.onEnd();
    return true;
  }

  #retire({ job, span, prefixes }: Row): void {
    if (span) this.#cache.release(span);
    for (const prefix of prefixes) if (--prefix.users === 0 && prefix.span) this.#cache.release(prefix.span);
    const left = (this.#rowsLeft.get(job) ?? 0) - 1;
    if (left > 0) this.#rowsLeft.set(job, left);
    else this.#rowsLeft.delete(job);
    if (!this.busy) this.#cache.free();
  }
}

function latestToken(row: Row): DrawnToken {
  const { ids, logp, alternatives } = sampleOf(row);
  return {
    prompt: row.prompt,
    sample: row.index,
    id: at(ids, -1),
    logp: at(logp, -1),
    alternatives: alternatives?.at(-1),
  };
}
