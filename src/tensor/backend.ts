// What a decoder needs from a device. `plain` builds it from LibTorch's operators and runs anywhere; `fused`
// uses the CPU kernels in native/, and is tested against `plain`. Activations are [tokens, width], unpadded.
import type { Dtype, Tensor } from "./tensor.js";

export interface Span {
  start: number;
  count: number;
}

/** A run of tokens. Each sees the keys in `context`, then the segment's own up to itself. */
export interface Segment {
  count: number;
  /** Where its own keys lie. */
  keyStart: number;
  context: readonly Span[];
  /** In a paged cache, the pages that hold its sequence. `keyStart` and `context` then count along that sequence. */
  pages?: readonly number[];
}

/** Slots in a page of the KV cache. Flash attention takes no smaller page. */
export const pageSize = 256;

export type Rotate = (x: Tensor) => Tensor;

export type Attend = (query: Tensor, key: Tensor, value: Tensor) => Tensor;

/**
 * A run of tokens as a recurrent layer sees it: it starts from the state in slot `from`, and leaves its own in slot
 * `to`. Slot 0 is the state before any token. A slot that is written in a batch is read only by later links.
 */
export interface Link {
  count: number;
  from: number;
  to: number;
}

/** Neighbouring heads share a key head. */
export interface DeltaSizes {
  heads: number;
  keyHeads: number;
  keySize: number;
  valueSize: number;
}

export interface DeltaInputs {
  query: Tensor;
  key: Tensor;
  value: Tensor;
  /** These two have one number per head. */
  logDecay: Tensor;
  strength: Tensor;
}

/** With `states`, an fp32 [slots, heads * keySize * valueSize], it reads and writes them, and has no gradient. */
export type DeltaRule = (inputs: DeltaInputs, states?: Tensor) => Tensor;

/** Adds `(x · downᵀ) · upᵀ` to a projection. */
export interface LowRank {
  down: Tensor;
  up: Tensor;
  /** It came from `freezeLowRank`, so its layout is the backend's own. */
  isFrozen?: boolean;
}

export interface Frozen {
  /** [outputs, inputs], or what `freeze` made of that. */
  weight: Tensor;
  /** Only where a backend keeps a quantised weight's scales apart. */
  scales?: Tensor;
}

export interface Projection extends Frozen {
  outputs: number;
  bias?: Tensor;
}

export interface Draw {
  /** The inverse of the temperature. */
  scale: number;
  /** In [0, 1), or negative for the likeliest token. */
  uniform: number;
  /** Draw only among at most `topK` of the likeliest, and of those the fewest that hold `topP` of the mass. */
  topK?: number;
  topP?: number;
}

export interface Backend {
  /** Backends of one name can share weights. */
  readonly name: string;
  readonly device: string;
  /** The type of activations. */
  readonly dtype: Dtype;
  /** Sizes of work that suit the device: rows to decode, tokens to train on, and bytes of logits and of key cache. */
  readonly budget: { rows: number; tokens: number; logitBytes: number; cacheBytes: number };
  /** Its attention reads a KV cache in pages. */
  readonly pagesKeys: boolean;
  /** The device's free memory now, where it can tell. The KV cache is then sized from that, not from `budget`. */
  freeBytes?(): number;

  /** Takes a CPU weight that will never change, in the form that `project` reads fastest. */
  freeze(weight: Tensor, format?: "nf4"): Frozen;
  /** The same for an adapter's pair, until its next update. It then serves only passes without gradients. */
  freezeLowRank(lowRank: LowRank): LowRank;
  /** A copy of a projection's weight in 8 bits, for sampling. Absent where the backend has no such products. */
  toInt8?(projection: Projection, inputs: number): Frozen;
  /** Rows of a table, or of what `freeze` made of one, as activations. */
  lookUp(table: Tensor, ids: Tensor): Tensor;
  /** With `lowRank`, if `x` came from `rmsNorm` or `swiglu`, that call's arguments must still be alive. */
  project(x: Tensor, projection: Projection, lowRank?: LowRank): Tensor;
  rmsNorm(x: Tensor, weight: Tensor, epsilon: number): Tensor;
  /** silu(gate) · up, from the two side by side. */
  swiglu(gateUp: Tensor): Tensor;
  /** Prepares RoPE on the first `heads` heads of rows that are `width` wide. `cos` and `sin` are [tokens, headSize / 2]. */
  planRotation(cos: Tensor, sin: Tensor, heads: number, width: number): Rotate;
  /** Prepares attention for segments that lie one after another. The result serves every layer. */
  planAttention(segments: readonly Segment[], headSize: number, window?: number): Attend;
  /** The same for the gated delta rule. How a state is laid out in its slot is the backend's own affair. */
  planDeltaRule(links: readonly Link[], sizes: DeltaSizes): DeltaRule;
  /** For each token, the sum over taps of `rows[sources[token, tap]] * weight[tap]`. */
  convolve(rows: Tensor, weight: Tensor, sources: Tensor): Tensor;

  /** [rows, 3] in f32: the token's log-prob and the entropy of softmax(logits · scale), then a private value. */
  tokenStats(logits: Tensor, tokens: Tensor, scale: number): Tensor;
  /** The logits' gradient, given those of log-prob and entropy in [rows, 2]. It may overwrite `logits`. */
  tokenStatsBackward(logits: Tensor, tokens: Tensor, scale: number, stats: Tensor, gradients: Tensor): Tensor;
  /** [rows, 3] in f32: a token drawn by inverse CDF, its log-prob, and the entropy. */
  draw(logits: Tensor, draws: readonly Draw[]): Tensor;
}
