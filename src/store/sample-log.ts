// One append-only file of completions. Only their places are held in memory.
import {
  closeSync,
  createReadStream,
  fsyncSync,
  ftruncateSync,
  openSync,
  readSync,
  writeFileSync,
} from "node:fs";
import { InputError } from "../base/errors.js";
import type { CallIds, EpisodeLog } from "../data/episode.js";

/** One completion, before any reward has seen it. */
export interface StoredCompletion {
  /** All of it, with any start that it was given. */
  text: string;
  /** The ids of `text`, where the model ran here. */
  ids?: number[];
  /** How many were generated for it. Absent if the source does not say. */
  tokens?: number;
  truncated: boolean;
  /** The model that a server says wrote it. */
  author?: string;
  /** Under `tools`, `environment` or `agent`. `text` is then the last reply, and `ids` are those of all replies. */
  episode?: EpisodeLog;
  /** An episode's exact ids, where the model ran here. */
  callIds?: CallIds[];
}

export interface SampleKey {
  /** The row's place in the data, from 0. */
  row: number;
  /** `greedy`, `sample`, or a name for completions that continue another. */
  kind: string;
  index: number;
}

function nameOf({ row, kind, index }: SampleKey): string {
  return `${row} ${index} ${kind}`;
}

function keyIn(line: Buffer): (SampleKey & StoredCompletion) | undefined {
  try {
    const record = JSON.parse(line.toString("utf8")) as SampleKey & StoredCompletion;
    return typeof record.text === "string" && Number.isInteger(record.row) ? record : undefined;
  } catch {
    return undefined;
  }
}

export class SampleLog {
  /** The models that a server has named as writing these. */
  readonly authors = new Set<string>();
  readonly #handle: number;
  readonly #places = new Map<string, [offset: number, length: number]>();
  #size = 0;

  private constructor(file: string) {
    this.#handle = openSync(file, "a+");
  }

  /** Drops a last line that a kill left unfinished. */
  static async open(file: string): Promise<SampleLog> {
    const log = new SampleLog(file);
    let rest = Buffer.alloc(0);
    let lines = 0;
    for await (const bytes of createReadStream(file, { highWaterMark: 1 << 20 })) {
      rest = Buffer.concat([rest, bytes]);
      for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
        const key = keyIn(rest.subarray(0, end));
        lines++;
        if (!key) {
          log.close();
          throw new InputError(`${file}:${lines} is damaged. Delete that line, and it is sampled again.`);
        }
        log.#place(key, end + 1);
        rest = rest.subarray(end + 1);
      }
    }
    if (rest.length > 0) ftruncateSync(log.#handle, log.#size);
    return log;
  }

  has(key: SampleKey): boolean {
    return this.#places.has(nameOf(key));
  }

  read(key: SampleKey): StoredCompletion {
    const place = this.#places.get(nameOf(key));
    if (!place) throw new RangeError(`no sample is stored as ${nameOf(key)}`);
    const line = Buffer.alloc(place[1]);
    readSync(this.#handle, line, 0, line.length, place[0]);
    const { text, ids, tokens, truncated, episode, callIds } = JSON.parse(
      line.toString("utf8"),
    ) as StoredCompletion;
    return { text, ids, tokens, truncated, ...(episode && { episode, callIds }) };
  }

  append(key: SampleKey, { text, ids, author, tokens, truncated, episode, callIds }: StoredCompletion): void {
    const completion = { text, ids, author, tokens, truncated, episode, callIds };
    const line = Buffer.from(`${JSON.stringify({ ...key, ...completion })}\n`);
    writeFileSync(this.#handle, line);
    this.#place({ ...key, ...completion }, line.length);
  }

  close(): void {
    fsyncSync(this.#handle);
    closeSync(this.#handle);
  }

  #place(key: SampleKey & StoredCompletion, length: number): void {
    if (key.author) this.authors.add(key.author);
    this.#places.set(nameOf(key), [this.#size, length]);
    this.#size += length;
  }
}
