// Continuous batching. Each step runs one pass over the next token of every running completion and the
// prompts that were just let in. A prompt runs once for its group, and a prefix that all of a request's
// prompts share runs once for all. A prompt that continues a session runs only its new tokens. Who is let in
// depends on order and size alone, never on timing.
import { at, chunks, groupBy, range, sharedLength, sum } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import { uniformAt } from "../base/random.js";
import { Decoder } from "../model/decoder.js";
import { logitsOf } from "../model/heads.js";
import type { Network } from "../model/network.js";
import type { PackedTokens } from "../model/packing.js";
import type { Draw, Span } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope, type Tensor } from "../tensor/tensor.js";
import { integers, toFloats } from "../tensor/transfer.js";
import type { TokenFilter } from "../text/grammar.js";
import { KvCache } from "./kv-cache.js";
import { lengthOf, type Prefix, releasePrefixes, Sessions } from "./sessions.js";
import { drawSteered } from "./steering.js";
import { rankTokens, wantsRanking } from "./truncation.js";
import type { Alternative, DrawnToken, Sample, SampleEvents, SampleRequest } from "./types.js";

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

interface Row {
  job: Job;
  prompt: number;
  index: number;
  seed: number;
  limit: number;
  prefixes: Prefix[];
  group: { samples: Sample[]; running: number };
  span?: Span;
  session?: string;
  stops?: (id: number) => boolean;
  filter?: TokenFilter;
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

  readonly #int8: boolean;

  constructor(network: Network, { int8 = false }: { int8?: boolean } = {}) {
    this.#network = network;
    this.#int8 = int8;
    this.#cache = new KvCache(network.weights);
    this.#sessions = new Sessions(this.#cache);
  }

  get busy(): boolean {
    return this.#rowsLeft.size > 0;
  }

  add(job: Job): void {
    const { prompts, maxTokens, penalties } = job.request;
    const { architecture, backend } = this.#network.weights;
    // With room for at least one more token.
    for (const { ids } of prompts) this.#network.checkTokens([...ids, 0], ids.length);
    this.#network.checkTokens([0, ...Object.keys(penalties?.logitBias ?? {}).map(Number)], 1);
    const total = sum(prompts.map(({ seeds }) => seeds.length));
    if (total === 0) return void job.onEnd();
    const continued = prompts.map(({ ids, sessions = [] }) => this.#sessions.extendedBy(ids, sessions));
    const fresh = prompts.filter((_, prompt) => at(continued, prompt).length === 0);
    const openings = fresh.map(({ ids }) => ids.slice(0, -1));
    const shared: Prefix = { tokens: openings[0]?.slice(0, sharedLength(openings)) ?? [], users: 0 };
    prompts.forEach(({ ids, seeds, sessions, maxTokens: cap = maxTokens }, prompt) => {
      const samples = seeds.map((): Sample => ({ ids: [], logp: [], entropy: [], truncated: false }));
      const group = { samples, running: seeds.length };
      const limit = Math.min(maxTokens, cap, architecture.maxPositions - ids.length);
      const kept = at(continued, prompt);
      const earlier = kept.length === 0 && shared.tokens.length > 0 ? [shared] : kept;
      for (const indices of chunks(range(seeds.length), backend.budget.rows / 2)) {
        const prefixes = [...earlier, { tokens: ids.slice(lengthOf(earlier)), users: 0 }];
        for (const prefix of prefixes) prefix.users += indices.length;
        const common = { job, prompt, limit, prefixes, group };
        this.#waiting.push(
          indices.map((index) => ({ ...common, index, seed: at(seeds, index), session: sessions?.[index] })),
        );
      }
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

  /** Gives every running completion one more token. */
  step(): void {
    if (this.#waiting.length > 0 && !this.#sessions.isEmpty) this.#cache.closeGaps();
    const batch: Batch = { tokens: [], positions: [], segments: [], links: [], slots: [], reads: [] };
    for (const row of this.#running) {
      const { ids } = sampleOf(row);
      batch.reads.push(batch.tokens.length);
      this.#append(batch, ids.slice(-1), spansOf(row.prefixes), row.span as Span, ids.length - 1);
    }
    if (this.#waiting.length > 0 && this.#cache.isRecurrent) this.#dropUnneededStates();
    this.#admit(batch);
    this.#draw(batch);
    this.tokensRun += batch.tokens.length;
    const rows = this.#running;
    for (const [job, own] of groupBy(rows, (row) => row.job)) job.onTokens?.(own.map(latestToken));
    this.#running = rows.filter((row) => !this.#ends(row));
  }

  /** Adds tokens that go in `span`, after the `written` ones that it holds already. */
  #append(batch: Batch, tokens: readonly number[], earlier: Span[], span: Span, written = 0): void {
    const context = written > 0 ? [...earlier, { start: span.start, count: written }] : earlier;
    const position = sum(context.map(({ count }) => count));
    const keyStart = span.start + written;
    tokens.forEach((token, offset) => {
      batch.tokens.push(token);
      batch.positions.push(position + offset);
      batch.slots.push(keyStart + offset);
    });
    const { states } = this.#cache;
    const from = states.slotOf(written > 0 ? span : earlier.at(-1));
    batch.segments.push({ count: tokens.length, keyStart, context });
    batch.links.push({ count: tokens.length, from, to: states.slotOf(span) });
  }

  /** The keys of a prefix are read by all that follows it, but its recurrent state only by the next token. */
  #dropUnneededStates(): void {
    const starting = this.#running.filter((row) => sampleOf(row).ids.length === 1);
    const next = [...starting, ...this.#waiting.map((rows) => at(rows, 0))];
    const needed = [
      ...this.#running.map((row) => row.span),
      ...next.map((row) => spansOf(row.prefixes).at(-1)),
      ...this.#sessions.lastSpans,
    ];
    this.#cache.states.keepOnly(new Set(needed));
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
        this.#sessions.makeRoom(tokens + rows.length * limit, fresh.length + rows.length);
      if (!fits && this.#running.length > 0) return;
      for (const prefix of fresh) {
        const context = spansOf(prefixes);
        prefix.span = this.#cache.reserve(prefix.tokens.length);
        this.#append(batch, prefix.tokens, context, prefix.span);
      }
      for (const row of rows) {
        row.span = this.#cache.reserve(limit);
        row.stops = row.job.watchForStop?.();
        row.filter = row.job.startFilter?.();
        batch.reads.push(batch.tokens.length - 1);
        this.#running.push(row);
      }
      this.#waiting.shift();
    }
  }

  /** Reading the drawn tokens is the step's one wait on the device, unless a request needs whole rows of logits. */
  #draw(batch: Batch): void {
    const weights = this.#int8 ? this.#network.int8Weights() : this.#network.weights;
    const { backend } = weights;
    const draws = this.#running.map((row) => {
      const { temperature } = row.job.request;
      if (temperature === 0) return { scale: 1, uniform: -1 };
      return { scale: 1 / temperature, uniform: uniformAt(row.seed, sampleOf(row).ids.length) };
    });
    scope(() => {
      const decoder = new Decoder(weights, batch, this.#cache.forPass(batch.slots));
      const reads = [...new Set(batch.reads)];
      let logits = logitsOf(weights, this.#network.trunk(decoder, reads));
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
        const [id, logp, entropy] = [
          at(drawn, 3 * index),
          at(drawn, 3 * index + 1),
          at(drawn, 3 * index + 2),
        ];
        const token = redrawOnHost(row, () => ops.narrow(logits, 0, index, 1), at(draws, index)) ?? {
          id,
          logp,
        };
        const sample = sampleOf(row);
        sample.ids.push(token.id);
        sample.logp.push(token.logp);
        sample.entropy.push(entropy);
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
    if (row.session !== undefined) this.#keep(row, row.session);
    this.#retire(row);
    if (--group.running === 0) job.onGroup?.(row.prompt, group.samples);
    if (!this.#rowsLeft.has(job)) job.onEnd();
    return true;
  }

  /** The last token has not been run, so the session's next prompt runs it. */
  #keep(row: Row, session: string): void {
    const tokens = sampleOf(row).ids.slice(0, -1);
    const prefixes = [...row.prefixes];
    if (row.span && tokens.length > 0) {
      this.#cache.shorten(row.span, tokens.length);
      prefixes.push({ tokens, users: 0, span: row.span });
      row.span = undefined;
    }
    for (const prefix of prefixes) prefix.users++;
    this.#sessions.keep(session, prefixes);
  }

  #retire({ job, span, prefixes, filter }: Row): void {
    filter?.free();
    if (span) this.#cache.release(span);
    releasePrefixes(this.#cache, prefixes);
    const left = (this.#rowsLeft.get(job) ?? 0) - 1;
    if (left > 0) this.#rowsLeft.set(job, left);
    else this.#rowsLeft.delete(job);
    this.#freeIfIdle();
  }

  #freeIfIdle(): void {
    if (!this.busy && this.#sessions.isEmpty) this.#cache.free();
  }
}

/** Does what the request wants of the whole row of logits. Returns a token if it replaces the device's draw. */
function redrawOnHost(row: Row, logitsOfRow: () => Tensor, draw: Draw): Alternative | undefined {
  const { request } = row.job;
  const steered = request.penalties || row.filter;
  if (!steered && !wantsRanking(request)) return undefined;
  const logits = toFloats(logitsOfRow());
  const sample = sampleOf(row);
  const ranking = wantsRanking(request) ? rankTokens(logits, draw, request) : {};
  if (ranking.alternatives) {
    sample.alternatives ??= [];
    sample.alternatives.push(ranking.alternatives);
  }
  if (!steered) return ranking.drawn;
  const promptIds = at(request.prompts, row.prompt).ids;
  const token = drawSteered(logits, draw, request, { promptIds, ids: sample.ids, filter: row.filter });
  if (row.filter) {
    sample.forced ??= [];
    sample.forced.push(token.forced);
  }
  return token;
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
