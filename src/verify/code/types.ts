export type Language = "python" | "javascript" | "typescript";

export type Test =
  /** Source with assertions. It runs in the checker, and its free names lead to the candidate. */
  | { kind: "script"; source: string }
  /** An expression, or arguments for the entry point. `expected` lists the values that count as right. */
  | { kind: "call"; call: string; args?: string; expected: unknown[] }
  /** The whole program runs on this standard input. */
  | { kind: "io"; input: string; output: string };

/** What a row asks for. */
export interface Problem {
  language: Language;
  /** The name that the candidate must define, where the row tells. */
  entry: string | undefined;
  /** The method of `class Solution` that the tests call, if they call one. */
  method: string | undefined;
  /** Code that the row gives, ending in the entry point's signature. Empty if the prompt is only prose. */
  starter: string;
  /** Python that runs before the tests and before the completion: imports and helper classes. */
  preamble: string;
  /** Runs in the checker before the tests. */
  setup: string;
  tests: Test[];
  /** The error that the question allows, if it says. */
  tolerance: number | undefined;
}

/** One session of checker and candidate. Expected values of `call` and `io` tests are never part of it. */
export interface Job {
  language: Language;
  entry: string | undefined;
  /** The part of the starter code that the checker runs for itself, so that the candidate can't replace it. */
  helpers: string;
  /** The row's, which the checker also runs for itself. */
  preamble: string;
  /** What runs before the completion, in its namespace. */
  candidatePreambles: string[];
  setup: string;
  /** Readings of the completion. The first that compiles is the candidate. */
  programs: string[];
  tests: { kind: Test["kind"]; source: string; args?: string | undefined }[];
  /** Whether the tests look at their arguments after a call, so that changes to them must be copied back. */
  inPlace: boolean;
  partial: boolean;
  timeout: number;
  memoryMb: number;
  outputMb: number;
}

export interface Outcome {
  /** A fault of the row or the sandbox, met before any of the candidate's code ran. */
  fault?: string;
  error?: string;
  /** For a script that failed in part: the share of its assertions that held. */
  share?: number;
  /** What an `io` test printed, or the JSON of what a `call` test returned. */
  output?: string;
  /** The candidate is gone, so later tests need a new session. */
  dead?: boolean;
  /** The candidate doesn't compile or load, so later tests are pointless. */
  hopeless?: boolean;
}

/** Yields an outcome for each test in turn, and may end early after yielding a failure. */
export type Runner = (job: Job, signal: AbortSignal) => AsyncIterable<Outcome>;
