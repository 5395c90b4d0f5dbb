// The backend made of the CPU kernels in native/. It computes in fp32. Frozen weights that came as bf16 stay
// so in memory, which loses nothing and halves what a decode step must read.
import { sum } from "../base/arrays.js";
import type { Attend, Backend, DeltaRule, DeltaSizes, Link, Segment } from "./backend.js";
import { exp, operator, to } from "./ops.js";
import { cutLinks } from "./pieces.js";
import { plainBackend } from "./plain.js";
import { scope, type Tensor } from "./tensor.js";
import { doubles, integers } from "./transfer.js";
import { withinWindow } from "./window.js";

type T = Tensor;
/** What a tensor was made from by a norm, or without `normWeight` by SwiGLU. See Origin in native/autograd.cc. */
type Origin = [source: T | undefined, normWeight: T | undefined, epsilon: number];

const origins = new WeakMap<Tensor, Origin>();
const noOrigin: Origin = [undefined, undefined, 0];

function withOrigin(tensor: Tensor, ...origin: Origin): Tensor {
  origins.set(tensor, origin);
  return tensor;
}

const pack = operator<[T]>("rlvr::pack");
const quantise = operator<[T, outputs: number, inputs: number, bits: 4 | 8]>("rlvr::quantise");
const linear =
  operator<
    [x: T, weight: T, outputs: number, bias: T | undefined, down: T | undefined, up: T | undefined, ...Origin]
  >("rlvr::linear");
const lookUp = operator<[packed: T, ids: T]>("rlvr::look_up");
const rmsNorm = operator<[T, weight: T, epsilon: number]>("rlvr::rms_norm");
const swiglu = operator<[T]>("rlvr::swiglu");
const rotate = operator<[T, cos: T, sin: T, heads: number]>("rlvr::rotate");
const attend = operator<[query: T, key: T, value: T, blocks: T, headSize: number]>("rlvr::attend");
const draw = operator<[logits: T, settings: T]>("rlvr::draw");
const deltaRule =
  operator<[query: T, key: T, value: T, decay: T, strength: T, pieces: T, keySize: number, states?: T]>(
    "rlvr::delta_rule",
  );

/** As in native/kernels/kernels.h, where the kernels' limits are too. */
type Block = [
  queryStart: number,
  queryCount: number,
  keyStart: number,
  keyCount: number,
  causal: 0 | 1,
  hidden: number,
];
const noWindow = -(2 ** 30);
const maxHeadSize = 512;
const maxKeySize = 256;
const maxPieceTokens = 16;

/** Neighbouring segments that see the whole of the same span share one block, so the kernel reads its keys once. */
function planAttention(segments: readonly Segment[], headSize: number, window?: number): Attend {
  const blocks: Block[] = [];
  const latest = new Map<number, Block>();
  let query = 0;
  for (const segment of segments) {
    const { count, keyStart, context } = withinWindow(segment, window);
    /** How far the span at hand begins before the segment. */
    let distance = window ? sum(context.map((span) => span.count)) : 0;
    const hidden = (): number => (window && distance + count > window ? distance + 1 - window : noWindow);
    for (const span of context) {
      const block: Block = [query, count, span.start, span.count, 0, hidden()];
      const open = latest.get(span.start);
      if (hidden() !== noWindow) {
        blocks.push(block);
      } else if (open && open[0] + open[1] === query && open[3] === span.count) {
        open[1] += count;
      } else {
        latest.set(span.start, block);
        blocks.push(block);
      }
      distance -= span.count;
    }
    const last = blocks.at(-1);
    // A decoded token's own key lies right after those of the tokens before it.
    if (count === 1 && last?.[0] === query && last[2] + last[3] === keyStart) {
      latest.delete(last[2]);
      last[3] += 1;
    } else {
      blocks.push([query, count, keyStart, count, 1, hidden()]);
    }
    query += count;
  }
  const table = integers(blocks.flat(), [blocks.length, 6]);
  return (q, k, v) => attend(q, k, v, table, headSize);
}

function planDeltaRule(links: readonly Link[], { keySize }: DeltaSizes): DeltaRule {
  const pieces = cutLinks(links, maxPieceTokens);
  const tableOf = (rows: number[][]): Tensor => integers(rows.flat(), [rows.length, 4]);
  const cached = tableOf(pieces.map(({ start, count, from, to }) => [start, count, from, to]));
  // The backward pass needs the state after every piece, so each gets a slot of its own.
  const apart = tableOf(
    pieces.map(({ start, count, parent = -1 }, index) => [start, count, parent + 1, index + 1]),
  );
  return ({ query, key, value, logDecay, strength }, states) =>
    scope(() =>
      deltaRule(query, key, value, exp(logDecay), strength, states ? cached : apart, keySize, states),
    );
}

export function fusedBackend(): Backend {
  const plain = plainBackend("cpu", "f32");
  return {
    ...plain,
    name: "fused",
    freeze: (weight, format) =>
      scope(() => {
        const packed = pack(weight.dtype === "bf16" ? weight : to(weight, "f32"));
        return { weight: format ? quantise(packed, ...(weight.shape as [number, number]), 4) : packed };
      }),
    freezeLowRank: ({ down, up }) => ({ down: pack(down), up: pack(up), isFrozen: true }),
    toInt8: ({ weight, outputs }, inputs) => ({ weight: quantise(weight, outputs, inputs, 8) }),
    project: (x, { weight, outputs, bias }, lowRank) =>
      linear(
        x,
        weight,
        outputs,
        bias,
        lowRank?.down,
        lowRank?.up,
        ...((lowRank && origins.get(x)) ?? noOrigin),
      ),
    lookUp: (table, ids) => (table.shape.length === 3 ? lookUp : plain.lookUp)(table, ids),
    rmsNorm: (x, weight, epsilon) => withOrigin(rmsNorm(x, weight, epsilon), x, weight, epsilon),
    swiglu: (gateUp) => withOrigin(swiglu(gateUp), gateUp, undefined, 0),
    planRotation: (cos, sin, heads) => (x) => rotate(x, cos, sin, heads),
    planAttention: (segments, headSize, window) => {
      const fits = headSize % 16 === 0 && headSize <= maxHeadSize;
      return (fits ? planAttention : plain.planAttention)(segments, headSize, window);
    },
    planDeltaRule: (links, sizes) => {
      const fits = sizes.keySize % 16 === 0 && sizes.valueSize % 16 === 0 && sizes.keySize <= maxKeySize;
      return (fits ? planDeltaRule : plain.planDeltaRule)(links, sizes);
    },
    convolve: operator("rlvr::convolve"),
    tokenStats: operator("rlvr::token_stats"),
    tokenStatsBackward: operator("rlvr::token_stats_backward"),
    draw: (logits, draws) =>
      scope(() => {
        const settings = draws.flatMap(({ scale, uniform, topK = 0, topP = 1 }) => [
          scale,
          uniform,
          topK,
          topP,
        ]);
        return draw(logits, doubles(settings, [draws.length, 4]));
      }),
  };
}
