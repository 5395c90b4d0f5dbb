// The gated delta rule in its chunked form (Yang et al. 2024), from LibTorch's own operators, in fp32. Pieces at
// one depth of the tree are padded into one batch, which starts from the final states of the depth before.
import { at, groupBy, sum } from "../base/arrays.js";
import type { DeltaInputs, DeltaRule, DeltaSizes, Link } from "./backend.js";
import * as ops from "./ops.js";
import { cutLinks, type Piece } from "./pieces.js";
import { scope, type Tensor } from "./tensor.js";
import { indices } from "./transfer.js";

const pieceTokens = 64;

interface Level {
  size: number;
  /** The longest piece. */
  length: number;
  /** Each piece's start: a place in the level before, or in the first level a slot. */
  from: Tensor;
  to: Tensor;
}

/** Inputs are [pieces, heads, tokens, size], and `state` is [pieces, heads, keySize, valueSize]. */
function runPieces(
  { query, key, value, logDecay, strength }: DeltaInputs,
  state: Tensor,
): [output: Tensor, state: Tensor] {
  const length = at(key.shape, 2);
  const flip = (x: Tensor): Tensor => ops.transpose(x, 2, 3);
  const last = (x: Tensor): Tensor => ops.narrow(x, 2, length - 1, 1);
  const sinceStart = ops.exp(ops.cumsum(logDecay, 2));
  // [i, j] is the decay from token j to token i. Summing just the logs between them loses no digits.
  const logsBetween = ops.cumsum(ops.lowerTriangle(ops.expand(logDecay, [-1, -1, -1, length]), -1), 2);
  const between = ops.lowerTriangle(ops.exp(logsBetween), 0);
  const overlaps = (x: Tensor): Tensor => ops.mul(ops.matmul(x, flip(key)), between);
  const recalled = (x: Tensor): Tensor => ops.mul(ops.matmul(x, state), sinceStart);
  // Each token's change to the state depends on the changes before it, which makes a triangular system.
  const alone = ops.mul(ops.sub(value, recalled(key)), strength);
  const changes = length === 1 ? alone : ops.solveUnitLower(ops.mul(overlaps(key), strength), alone);
  return [
    ops.add(recalled(query), ops.matmul(overlaps(query), changes)),
    ops.add(ops.mul(state, last(sinceStart)), ops.matmul(ops.mul(flip(key), last(between)), changes)),
  ];
}

function byDepth(pieces: Piece[]): Piece[][] {
  const depths: number[] = [];
  for (const { parent } of pieces) depths.push(parent === undefined ? 0 : at(depths, parent) + 1);
  const levels = groupBy(pieces.entries(), ([index]) => at(depths, index));
  return [...levels.values()].map((entries) => entries.map(([, piece]) => piece));
}

export function planPlainDeltaRule(links: readonly Link[], sizes: DeltaSizes, device: string): DeltaRule {
  const { heads, keyHeads, keySize, valueSize } = sizes;
  const pieces = cutLinks(links, pieceTokens);
  const tokens = sum(links.map((link) => link.count));
  /** The token in each padded place. Padding reads a row of zeros, which leaves a state as it was. */
  const padded: number[] = [];
  const places = new Int32Array(tokens);
  const levels = byDepth(pieces).map((members, depth, all): Level => {
    const length = Math.max(...members.map((piece) => piece.count));
    for (const { start, count } of members) {
      for (let offset = 0; offset < length; offset++) {
        if (offset < count) places[start + offset] = padded.length;
        padded.push(offset < count ? start + offset : tokens);
      }
    }
    const startOf = ({ parent, from }: Piece): number =>
      parent === undefined ? from : at(all, depth - 1).indexOf(at(pieces, parent));
    const to = indices(
      members.map((piece) => piece.to),
      device,
    );
    return { size: members.length, length, from: indices(members.map(startOf), device), to };
  });
  const paddedRows = indices(padded, device);
  const tokenRows = indices(places, device);

  /** [tokens, ownHeads * size] to a [pieces, heads, tokens, size] for each level. */
  const byLevel = (x: Tensor, ownHeads: number): Tensor[] => {
    const rows = ops.rowsOf(ops.pad(ops.to(x, "f32"), [0, 0, 0, 1]), paddedRows);
    const repeated = ops.expand(ops.reshape(rows, [padded.length, ownHeads, 1, -1]), [
      -1,
      -1,
      heads / ownHeads,
      -1,
    ]);
    const counts = levels.map(({ size, length }) => size * length);
    return ops.split(repeated, counts, 0).map((part, depth) => {
      const { size, length } = at(levels, depth);
      return ops.transpose(ops.reshape(part, [size, length, heads, -1]), 1, 2);
    });
  };

  return (inputs, states) =>
    scope(() => {
      const query = byLevel(inputs.query, keyHeads);
      const key = byLevel(inputs.key, keyHeads);
      const value = byLevel(inputs.value, heads);
      const logDecay = byLevel(inputs.logDecay, heads);
      const strength = byLevel(inputs.strength, heads);
      let earlier = states ?? ops.zeros([1, heads * keySize * valueSize], "f32", device);
      const outputs = levels.map(({ size, from, to }, depth) => {
        const own = {
          query: at(query, depth),
          key: at(key, depth),
          value: at(value, depth),
          logDecay: at(logDecay, depth),
          strength: at(strength, depth),
        };
        const [output, final] = scope(() =>
          runPieces(own, ops.reshape(ops.rowsOf(earlier, from), [size, heads, keySize, valueSize])),
        );
        if (earlier !== states) earlier.free();
        earlier = final;
        if (states) scope(() => void ops.indexCopyInto(states, 0, to, ops.reshape(final, [size, -1])));
        return ops.reshape(ops.transpose(output, 1, 2), [-1, heads * valueSize]);
      });
      return ops.to(ops.rowsOf(ops.cat(outputs, 0), tokenRows), inputs.value.dtype);
    });
}
