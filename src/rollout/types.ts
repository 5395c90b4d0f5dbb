// A problem is what is asked, and a call is one request to the model. An episode is one scored attempt at a problem,
// and a group is a problem's episodes.

import type { Row } from "../data/types.js";
import type { Sample } from "../sampler/types.js";
import type { StoredCompletion } from "../store/sample-log.js";
import type { Scored } from "../verify/scorer.js";

/** One request to a model that takes token ids, and its reply exactly as it was sampled. */
export interface Call {
  promptIds: number[];
  sample: Sample;
  /** How much of the completion's text the chat template wrote, before the first sampled token. */
  openedLength: number;
}

/** What a model wrote, before any reward has seen it. */
export interface Completion extends StoredCompletion {
  /** Absent where it came from a store, a file, or a server that gives only text. */
  calls?: Call[];
  /** Its own columns, where it came from a file. */
  row?: Row;
}

export interface Episode extends Completion, Scored {}

/** How a completion begins: tokens that the model wrote earlier, then text. */
export interface Start {
  ids?: readonly number[];
  text: string;
}

/** Asks for a group of completions of one problem. */
export interface GroupRequest {
  row: Row;
  start?: Start;
  /** One completion for each. Its random draws depend on its seed alone. */
  seeds: number[];
  /** For the group's environments or agents. By default it depends on the row alone. */
  groupSeed?: number;
}

export interface Sampling {
  maxTokens: number;
  /** 0 is greedy. */
  temperature: number;
  signal?: AbortSignal;
}

export interface GenerateOptions extends Sampling {
  signal: AbortSignal;
  /** Hears of each completion once it has ended, by its request's place and its seed's. */
  onCompletion(request: number, seed: number, completion: Completion): void;
}

/** Where completions come from: a model here, a server, or a store in front of either. */
export interface Source<Request extends GroupRequest = GroupRequest> {
  generate(requests: readonly Request[], options: GenerateOptions): Promise<void>;
}

/** A model or server that a user named. It costs nothing until it is first asked to generate. */
export interface NamedSource extends Source {
  /** As people read it. */
  name: string;
  /** Differs between sources whose completions would differ. */
  identity(): Promise<string>;
  /** Frees the model. A later `generate` loads it again. */
  close(): Promise<void>;
}
