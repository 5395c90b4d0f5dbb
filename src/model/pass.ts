// One micro-batch forward and back: numbers per completion token out, a coefficient for each in. No loss is
// known here.
import { at, range } from "../base/arrays.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor, withGrad } from "../tensor/tensor.js";
import { Decoder, type Shared } from "./decoder.js";
import { type HeadPass, readScalars, readTokens } from "./heads.js";
import type { Network } from "./network.js";
import { packTree, type Sequence } from "./packing.js";

export interface PassOptions {
  /**
   * `tokens`: each completion token's `logp` and the `entropy` it was drawn under. `values`: the scalar head
   * just before each token, as a critic needs. `scores`: the scalar head once it has read each token.
   */
  read: "tokens" | "values" | "scores";
  temperature?: number;
  /** Keep what `backward` needs. */
  grad?: boolean;
  /** Keep only each layer's input, and run the layer again on the way back. */
  recompute?: boolean;
  /** The entropy will have coefficients. Saying so changes only the speed. */
  trainsEntropy?: boolean;
}

/** Outputs, or their coefficients, for each token of one completion. */
export interface PerToken {
  logp?: Float64Array;
  entropy?: Float64Array;
  value?: Float64Array;
}

export class Pass {
  readonly outputs: PerToken[];
  readonly #arena = new Arena();
  /** For each completion token, its row in the head's output. Tokens that are alike share one. */
  readonly #slots: number[][];
  readonly #head: HeadPass;
  readonly #trunkBackward: (gradient: Tensor) => void;

  constructor(network: Network, sequences: readonly Sequence[], options: PassOptions) {
    const { read, temperature = 1, grad = false, trainsEntropy = false } = options;
    const shift = read === "scores" ? 0 : 1;
    for (const { prompt, completion } of sequences)
      network.checkTokens([...prompt, ...completion], prompt.length);
    const packed = packTree(
      sequences.map(({ prompt, completion }) => [...prompt, ...completion].slice(0, shift ? -1 : undefined)),
    );
    const slotByKey = new Map<string, number>();
    const rows: number[] = [];
    const tokens: number[] = [];
    this.#slots = sequences.map(({ prompt, completion }, index) =>
      completion.map((token, offset) => {
        const row = at(at(packed.rows, index), prompt.length + offset - shift);
        const key = `${row} ${token}`;
        if (!slotByKey.has(key)) {
          slotByKey.set(key, rows.push(row) - 1);
          tokens.push(token);
        }
        return slotByKey.get(key) as number;
      }),
    );
    try {
      [this.#head, this.#trunkBackward] = this.#arena.run(() => {
        const decoder = new Decoder(network.weights, packed);
        const trunk = (grad && options.recompute ? recomputedTrunk : wholeTrunk)(
          network,
          decoder,
          rows,
          grad,
        );
        const head =
          read === "tokens"
            ? readTokens(network.weights, trunk.hidden, { tokens, temperature, grad, trainsEntropy })
            : readScalars(network.scalarHead(), trunk.hidden, grad);
        return [head, trunk.backward] as const;
      });
    } catch (error) {
      this.free();
      throw error;
    }
    const { values, width } = this.#head;
    this.outputs = this.#slots.map((slots) => {
      const column = (index: number): Float64Array =>
        Float64Array.from(slots, (slot) => at(values, slot * width + index));
      return read === "tokens" ? { logp: column(0), entropy: column(1) } : { value: column(0) };
    });
  }

  /** Adds the gradient of Σ coefficient · output to the parameters' gradients. */
  backward(coefficients: readonly PerToken[], scale = 1): void {
    const { values, width } = this.#head;
    const sums = new Float64Array((2 * values.length) / width);
    this.#slots.forEach((slots, index) => {
      const { logp, entropy, value } = at(coefficients, index);
      (width === 1 ? [value] : [logp, entropy]).forEach((column, offset) => {
        column?.forEach((coefficient, token) => {
          const place = 2 * at(slots, token) + offset;
          sums[place] = at(sums, place) + scale * coefficient;
        });
      });
    });
    scope(() => this.#trunkBackward(this.#head.backward(Float32Array.from(sums))));
  }

  free(): void {
    this.#arena.free();
  }
}

interface Trunk {
  hidden: Tensor;
  backward(gradient: Tensor): void;
}

function wholeTrunk(network: Network, decoder: Decoder, rows: number[], grad: boolean): Trunk {
  const hidden = withGrad(grad, () => network.trunk(decoder, rows, grad));
  return { hidden, backward: (gradient) => hidden.backward(gradient) };
}

/** One backward pass from several outputs of a graph. */
function backwardFromAll(pairs: [output: Tensor, gradient: Tensor][]): void {
  const joined = (tensors: Tensor[]): Tensor =>
    tensors.length === 1
      ? at(tensors, 0)
      : ops.cat(
          tensors.map((tensor) => ops.reshape(tensor, [-1])),
          0,
        );
  withGrad(true, () => joined(pairs.map(([output]) => output))).backward(
    joined(pairs.map(([, gradient]) => gradient)),
  );
}

function recomputedTrunk(network: Network, decoder: Decoder, rows: number[]): Trunk {
  /** Leaves, which gather the gradients of the stages that read them. */
  const shared: Shared = {};
  const run = (index: number, x: Tensor, grad: boolean): [Tensor, Shared] =>
    index < decoder.stageCount
      ? network.stage(decoder, index, x, shared, grad)
      : [decoder.finish(x, rows), {}];
  const stages = range(decoder.stageCount + 1);
  const inputs = [decoder.embed()];
  for (const index of stages) {
    const [output, added] = run(index, at(inputs, index), false);
    inputs.push(output);
    for (const [name, tensor] of Object.entries(added)) shared[name] = ops.detach(tensor).requireGrad();
  }
  const backward = (last: Tensor): void => {
    const gradient = stages.reduceRight((outer, index) => {
      const inner = scope(() => {
        const input = ops.detach(at(inputs, index)).requireGrad();
        const [output, added] = withGrad(true, () => run(index, input, true));
        const others = Object.entries(added).map(([name, tensor]): [Tensor, Tensor] => [
          tensor,
          shared[name]?.grad as Tensor,
        ]);
        backwardFromAll([[output, outer], ...others]);
        return input.grad as Tensor;
      });
      outer.free();
      return inner;
    }, last);
    if (network.weights.parameters.length > 0) withGrad(true, () => decoder.embed()).backward(gradient);
  };
  return { hidden: at(inputs, -1), backward };
}
