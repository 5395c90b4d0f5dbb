// Gives the completions that are asked for: from the store if it has them, and otherwise from the model or server.

import { at } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import type { Row } from "../data/types.js";
import type { SampleLog } from "../store/sample-log.js";
import { seedsFor } from "./roll-out.js";
import type { GenerateOptions, GroupRequest, NamedSource, Source, Start } from "./types.js";

/** A request whose completions are stored under the row's place and a kind, such as `greedy`. */
export interface StoredRequest extends GroupRequest {
  place: number;
  kind: string;
}

export class SampleCollector implements Source<StoredRequest> {
  /** Completions and tokens that were generated, not read from the store. */
  readonly generated = { completions: 0, tokens: 0 };
  readonly source: NamedSource;
  readonly rows: readonly Row[];
  readonly log: SampleLog;
  readonly #seed: number;

  constructor(source: NamedSource, rows: readonly Row[], log: SampleLog, seed: number) {
    this.source = source;
    this.rows = rows;
    this.log = log;
    this.#seed = seed;
  }

  /** Completions 0 to `count` - 1 of one kind, for the row at `place`. */
  request(place: number, kind: string, count = 1, start?: Start): StoredRequest {
    return {
      row: at(this.rows, place),
      place,
      kind,
      start,
      seeds: seedsFor([this.#seed, kind, place], count),
    };
  }

  async generate(requests: readonly StoredRequest[], options: GenerateOptions): Promise<void> {
    const gaps = requests.flatMap((request, number) => {
      const keys = request.seeds.map((_, index) => ({ row: request.place, kind: request.kind, index }));
      const missing = keys.filter((key) => !this.log.has(key));
      for (const key of keys)
        if (this.log.has(key)) options.onCompletion(number, key.index, this.log.read(key));
      const seeds = missing.map(({ index }) => at(request.seeds, index));
      return missing.length > 0 ? [{ ...request, seeds, number, missing }] : [];
    });
    if (gaps.length === 0) return;
    await this.source.generate(gaps, {
      ...options,
      onCompletion: (gap, seed, completion) => {
        if (options.signal.aborted) return;
        const { number, missing } = at(gaps, gap);
        const key = at(missing, seed);
        // The surroundings may work the next time.
        if (completion.episode?.end !== "fault") this.log.append(key, completion);
        this.generated.completions++;
        this.generated.tokens += completion.tokens ?? 0;
        options.onCompletion(number, key.index, completion);
      },
    });
  }

  /** A server may come back from a restart with another model. */
  checkAuthors({ onWarning }: Reporter): void {
    const names = [...this.log.authors].slice(0, 5);
    if (names.length < 2) return;
    onWarning?.(
      `${this.source.name} answered as several models (${names.join(", ")}), and their samples are mixed. If these differ, start again with another --out.`,
    );
  }
}
