// Continuous batching. Each step runs one pass over the next token of every running completion and the
// prompts that were just let in. A prompt runs once for its group, and a prefix that all of a request's
// prompts share runs once for all. A prompt that continues a session runs only its new tokens. Who is let in
// depends on order and size alone, never on timing.
import { at, chunks, groupBy, range, sharedLength, sum } from "../base/arrays.js";
import { isOutOfMemory } from "../base/errors.js";
import { Decoder } from "../model/decoder.js";
import { logitsOf } from "../model/heads.js";
import type { Network } from "../model/network.js";
import type { PackedTokens } from "../model/packing.js";
import type { WeightSet } from "../model/weights.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope } from "../tensor/tensor.js";
import { indices } from "../tensor/transfer.js";
import type { TokenFilter } from "../text/grammar.js";
import { type Drawing, drawNextTokens } from "./draw.js";
import { KvCache } from "./kv-cache.js";
import { lengthOf, type Prefix, releasePrefixes, Sessions } from "./sessions.js";
import { lengthThrough, type Run } from "./slots.js";
import type { DrawnToken, Sample, SampleEvents, SampleRequest } from "./types.js";

/** Prompt tokens let in per step, which bounds the step's memory. A longer prompt goes in alone. */
const prefillTokens = 1024;

export interface Job extends SampleEvents {
  request: SampleRequest;
  /** Makes one completion's watcher, which is fed each token and says when a stop string is complete. */
  watchForStop?: () => (id: number) => boolean;
  /** Makes one completion's filter, for the request's grammar. */
  startFilter?: () => TokenFilter;
  onEnd(): void;
}

interface Row extends Drawing {
  job: Job;
  index: number;
  limit: number;
  /** The prompt, and after a restart the first `restartedAt` tokens of the completion too. */
  prefixes: Prefix[];
  restartedAt: number;
  group: { samples: Sample[]; running: number };
  run?: Run;
  session?: string;
  stops?: (id: number) => boolean;
}

interface Batch extends PackedTokens {
  slots: number[];
  /** For each running row, the packed token that predicts its next one. */
  reads: number[];
}

function lastRunOf(prefixes: Prefix[]): Run | undefined {
  return prefixes.findLast(({ run }) => run)?.run;
}

export class Sampler {
  /** Every token that has gone through the model, of prompts and completions. */
  tokensRun = 0;
  readonly #network: Network;
  readonly #cache: KvCache;
  readonly #sessions: Sessions;
  /** Rows that start together, from one pass over their prompt. */
  #waiting: Row[][] = [];
  #running: Row[] = [];
  readonly #rowsLeft = new Map<Job, number>();
  #maxRows: number;
  readonly #int8: boolean;
  /** What decoding reads, from the first step until the sampler is idle. */
  #weights?: WeightSet;
  readonly #weightsArena = new Arena();

  constructor(network: Network, { int8 = false }: { int8?: boolean } = {}) {
    this.#network = network;
    this.#int8 = int8;
    this.#maxRows = network.weights.backend.budget.rows;
    this.#cache = new KvCache(network.weights);
    this.#sessions = new Sessions(this.#cache);
  }

  get busy(): boolean {
    return this.#rowsLeft.size > 0;
  }

  add(job: Job): void {
    const { request } = job;
    const { prompts, maxTokens, penalties } = request;
    // With room for at least one more token.
    for (const { ids } of prompts) this.#network.checkTokens([...ids, 0], ids.length);
    this.#network.checkTokens([0, ...Object.keys(penalties?.logitBias ?? {}).map(Number)], 1);
    const total = sum(prompts.map(({ seeds }) => seeds.length));
    if (total === 0) return void job.onEnd();
    const continued = prompts.map(({ ids, sessions = [] }) => this.#sessions.extendedBy(ids, sessions));
    if (request.keepsOpening && prompts.length === 1 && at(continued, 0).length === 0)
      continued[0] = this.#sessions.openingOf(at(prompts, 0).ids);
    const fresh = prompts.filter((_, prompt) => at(continued, prompt).length === 0);
    const openings = fresh.map(({ ids }) => ids.slice(0, -1));
    const shared: Prefix = { tokens: openings[0]?.slice(0, sharedLength(openings)) ?? [], users: 0 };
    prompts.forEach(({ ids, seeds, sessions, maxTokens: cap = maxTokens }, prompt) => {
      const samples = seeds.map((): Sample => ({ ids: [], logp: [], entropy: [], truncated: false }));
      const group = { samples, running: seeds.length };
      const limit = Math.min(maxTokens, cap, this.#network.weights.architecture.maxPositions - ids.length);
      const kept = at(continued, prompt);
      const earlier = kept.length === 0 && shared.tokens.length > 0 ? [shared] : kept;
      const common = { job, request, prompt, limit, group, prefixes: [], restartedAt: 0 };
      const rows = samples.map(
        (sample, index): Row => ({
          ...common,
          index,
          sample,
          seed: at(seeds, index),
          session: sessions?.[index],
        }),
      );
      this.#waiting.push(...this.#startingTogether(rows, earlier, ids.slice(lengthOf(earlier))));
    });
    for (const name of prompts.flatMap(({ sessions = [] }) => sessions)) this.#sessions.release(name);
    this.#rowsLeft.set(job, total);
  }

  /** Drops what is left of a job, without calling `onEnd`. */
  cancel(job: Job): void {
    for (const row of [...this.#running, ...this.#waiting.flat()]) if (row.job === job) this.#retire(row);
    this.#running = this.#running.filter((row) => row.job !== job);
    this.#waiting = this.#waiting.filter((rows) => at(rows, 0).job !== job);
  }

  /** By default all of them. A completion that is under way is then not kept either. */
  releaseSessions(names?: readonly string[]): void {
    for (const name of names ?? this.#sessions.names) this.#sessions.release(name);
    for (const row of [...this.#running, ...this.#waiting.flat()])
      if (row.session !== undefined && (!names || names.includes(row.session))) row.session = undefined;
    this.#freeIfIdle();
  }

  /** Gives every running completion one more token. If memory runs out, it sets them to go on in smaller batches. */
  step(): void {
    try {
      // Before the batch, since the cache takes its size from the memory that is left.
      this.#weights ??= this.#weightsArena.run(() => this.#network.weights.widenedIfRoomy());
      this.#draw(this.#int8 ? this.#network.int8Weights() : this.#weights, this.#nextBatch());
    } catch (error) {
      if (!isOutOfMemory(error) || this.#maxRows === 1) throw error;
      this.#halveBatch();
      return;
    }
    const rows = this.#running;
    for (const [job, own] of groupBy(rows, (row) => row.job)) job.onTokens?.(own.map(latestToken));
    this.#running = rows.filter((row) => !this.#ends(row));
  }

  /** Cuts rows whose context is `earlier` and then `tokens` into sets that each fit in a batch. */
  #startingTogether(rows: Row[], earlier: Prefix[], tokens: readonly number[]): Row[][] {
    return chunks(rows, Math.ceil(this.#maxRows / 2)).map((together) => {
      const prefixes = [...earlier, { tokens, users: 0 }];
      for (const prefix of prefixes) prefix.users += together.length;
      for (const row of together) row.prefixes = prefixes;
      return together;
    });
  }

  /** Takes rows that share all their tokens out of the cache. When next let in, those tokens run again as one prompt. */
  #restart(rows: Row[]): Row[][] {
    const { request, prompt, sample } = at(rows, 0);
    for (const row of rows) {
      this.#releaseCache(row);
      row.restartedAt = sample.ids.length;
    }
    return this.#startingTogether(rows, [], [...at(request.prompts, prompt).ids, ...sample.ids]);
  }

  /** A pass that failed may have written part of the cache, so none of it is kept. */
  #halveBatch(): void {
    this.#maxRows = Math.ceil(Math.min(this.#maxRows, this.#running.length || 1) / 2);
    const sets = [...this.#running.map((row) => [row]), ...this.#waiting];
    this.#running = [];
    this.#waiting = sets.flatMap((rows) => this.#restart(rows));
    for (const name of this.#sessions.names) this.#sessions.release(name);
    this.#cache.free();
    this.#weightsArena.free();
    this.#weights = this.#network.weights;
  }

  #nextBatch(): Batch {
    if (this.#waiting.length > 0 && !this.#sessions.isEmpty) this.#cache.compact();
    // In a full cache the newest completions wait, so that the oldest can end.
    while (!this.#sessions.releaseUntil(() => this.#cache.hasRoomToGrow()) && this.#running.length > 1)
      this.#waiting.unshift(...this.#restart(this.#running.splice(-1)));
    const batch: Batch = { tokens: [], positions: [], segments: [], links: [], slots: [], reads: [] };
    for (const { sample, run } of this.#running) {
      batch.reads.push(batch.tokens.length);
      this.#append(batch, sample.ids.slice(-1), run as Run);
    }
    if (this.#waiting.length > 0 && this.#cache.isRecurrent) this.#dropUnneededStates();
    this.#admit(batch);
    return batch;
  }

  #append(batch: Batch, tokens: readonly number[], run: Run): void {
    const position = lengthThrough(run);
    const { slots, segment, link } = this.#cache.extend(run, tokens.length);
    for (const offset of range(tokens.length)) {
      batch.tokens.push(at(tokens, offset));
      batch.positions.push(position + offset);
      batch.slots.push(at(slots, offset));
    }
    batch.segments.push(segment);
    batch.links.push(link);
  }

  /** The keys of a prefix are read by all that follows it, but its recurrent state only by the next token. */
  #dropUnneededStates(): void {
    const starting = this.#running.filter(({ run }) => run?.length === 1);
    const next = [...starting, ...this.#waiting.map((rows) => at(rows, 0))];
    const needed = [
      ...this.#running.map(({ run }) => run),
      ...next.map(({ prefixes }) => lastRunOf(prefixes)),
      ...this.#sessions.lastRuns,
    ];
    this.#cache.states.keepOnly(new Set(needed));
  }

  #admit(batch: Batch): void {
    const decoding = batch.tokens.length;
    for (let rows = this.#waiting[0]; rows; rows = this.#waiting[0]) {
      const { prefixes, limit, restartedAt } = at(rows, 0);
      const fresh = prefixes.filter(({ run }) => !run);
      const lengths = fresh.map(({ tokens }) => tokens.length);
      const prefilled = batch.tokens.length - decoding;
      const count = rows.length;
      const fits =
        this.#running.length + count <= this.#maxRows &&
        (prefilled === 0 || prefilled + sum(lengths) <= prefillTokens) &&
        this.#sessions.releaseUntil(() => this.#cache.hasRoomFor(lengths, count, limit - restartedAt));
      if (!fits && this.#running.length > 0) return;
      for (const prefix of fresh) {
        prefix.run = this.#cache.open(lastRunOf(prefixes), prefix.tokens.length);
        this.#append(batch, prefix.tokens, prefix.run);
        this.#cache.close(prefix.run);
      }
      for (const row of rows) {
        row.run = this.#cache.open(lastRunOf(prefixes), limit - restartedAt);
        row.stops ??= row.job.watchForStop?.();
        row.filter ??= row.job.startFilter?.();
        batch.reads.push(batch.tokens.length - 1);
        this.#running.push(row);
      }
      this.#waiting.shift();
    }
  }

  #draw(weights: WeightSet, batch: Batch): void {
    scope(() => {
      const decoder = new Decoder(weights, batch, this.#cache.forPass(batch.slots));
      const reads = [...new Set(batch.reads)];
      let logits = logitsOf(weights, this.#network.trunk(decoder, reads));
      if (reads.length < batch.reads.length) {
        const copies = batch.reads.map((read) => reads.indexOf(read));
        logits = ops.rowsOf(logits, indices(copies, weights.backend.device));
      }
      drawNextTokens(weights.backend, logits, this.#running);
    });
    this.tokensRun += batch.tokens.length;
  }

  #ends(row: Row): boolean {
    const { job, group, sample } = row;
    const token = at(sample.ids, -1);
    const finished = job.request.eosIds.includes(token) || row.stops?.(token);
    if (!finished && sample.ids.length < row.limit) return false;
    sample.truncated = !finished;
    if (row.session !== undefined) this.#keep(row, row.session);
    this.#retire(row);
    if (--group.running === 0) job.onGroup?.(row.prompt, group.samples);
    if (!this.#rowsLeft.has(job)) job.onEnd();
    return true;
  }

  /** The last token has not been run, so the session's next prompt runs it. */
  #keep(row: Row, session: string): void {
    const tokens = row.sample.ids.slice(row.restartedAt, -1);
    const prefixes = [...row.prefixes];
    if (row.run && tokens.length > 0) {
      this.#cache.close(row.run);
      prefixes.push({ tokens, users: 0, run: row.run });
      row.run = undefined;
    }
    for (const prefix of prefixes) prefix.users++;
    this.#sessions.keep(session, prefixes);
  }

  #releaseCache(row: Row): void {
    if (row.run) this.#cache.release(row.run);
    row.run = undefined;
    releasePrefixes(this.#cache, row.prefixes);
  }

  #retire(row: Row): void {
    const { job, filter } = row;
    filter?.free();
    this.#releaseCache(row);
    const left = (this.#rowsLeft.get(job) ?? 0) - 1;
    if (left > 0) this.#rowsLeft.set(job, left);
    else this.#rowsLeft.delete(job);
    this.#freeIfIdle();
  }

  #freeIfIdle(): void {
    if (this.busy) return;
    this.#weightsArena.free();
    this.#weights = undefined;
    if (this.#sessions.isEmpty) this.#cache.free();
  }
}

function latestToken({ prompt, index, sample: { ids, logp, alternatives } }: Row): DrawnToken {
  return { prompt, sample: index, id: at(ids, -1), logp: at(logp, -1), alternatives: alternatives?.at(-1) };
}
