// AdamW with gradient clipping, and the file that lets training go on exactly where it stopped.
import { at, sum } from "../base/arrays.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { toFloats } from "../tensor/transfer.js";
import { expectTensor, listTensors, readTensor, sourcesOf, writeTensors } from "./safetensors.js";
import { type Parameter, unstack } from "./weights.js";

export interface UpdateSettings {
  learningRate: number;
  betas: readonly [number, number];
  epsilon: number;
  weightDecay: number;
  /** 0 turns clipping off. */
  maxGradNorm: number;
  /** A gradient of exactly zero changes nothing: not the weights, the moments or the count of updates. */
  skipWithoutGradient?: boolean;
}

export class Optimizer {
  readonly #arena = new Arena();
  readonly #slots: { parameter: Parameter; mean: Tensor; square: Tensor }[];
  readonly #updates: Tensor;

  constructor(parameters: readonly Parameter[]) {
    const zeros = (shape: number[]): Tensor =>
      this.#arena.run(() => ops.zeros(shape, "f32", at(parameters, 0).tensor.device));
    this.#slots = parameters.map((parameter) => {
      const { shape } = parameter.tensor;
      return { parameter, mean: zeros(shape), square: zeros(shape) };
    });
    this.#updates = zeros([]);
  }

  /** Applies and clears the gradients, and returns their norm. If that is not finite, nothing else changes. */
  update(
    { learningRate, betas, epsilon, weightDecay, maxGradNorm, skipWithoutGradient }: UpdateSettings,
    { lossScale = 1, addOthers }: { lossScale?: number; addOthers?: (gradients: Tensor[]) => void } = {},
  ): number {
    return scope(() => {
      // A parameter that no row reached has a zero gradient, so skipping such rows changes nothing.
      const slots = this.#slots.map(({ parameter: { tensor }, mean, square }) => {
        const gradient = ops.contiguous(tensor.grad ?? ops.zeros(tensor.shape, "f32", tensor.device));
        return { tensor, gradient, mean, square };
      });
      this.clearGradients();
      const gradients = slots.map((slot) => slot.gradient);
      if (lossScale !== 1) ops.scaleAllInto(gradients, 1 / lossScale);
      addOthers?.(gradients);
      const norm = Math.sqrt(
        sum(Array.from(toFloats(ops.stack(ops.norms(gradients))), (part) => part * part)),
      );
      if (!Number.isFinite(norm) || (norm === 0 && skipWithoutGradient)) return norm;
      if (maxGradNorm > 0 && norm > maxGradNorm) ops.scaleAllInto(gradients, maxGradNorm / (norm + 1e-6));
      ops.copyInto(this.#updates, ops.addScalar(this.#updates, 1));
      // Norms and biases do not decay.
      for (const decays of [true, false]) {
        const chosen = slots.filter(({ tensor }) => tensor.shape.length > 1 === decays);
        if (chosen.length === 0) continue;
        const all = (key: keyof (typeof slots)[number]): Tensor[] => chosen.map((slot) => slot[key]);
        const state = [all("tensor"), all("gradient"), all("mean"), all("square")] as const;
        const steps = chosen.map(() => this.#updates);
        ops.adamWInto(
          ...state,
          [],
          steps,
          learningRate,
          ...betas,
          decays ? weightDecay : 0,
          epsilon,
          false,
          false,
        );
      }
      return norm;
    });
  }

  clearGradients(): void {
    for (const { parameter } of this.#slots) parameter.tensor.clearGrad();
  }

  /** Writes the parameters with their moments. */
  save(file: string): void {
    scope(() => writeTensors(file, sourcesOf(this.#state())));
  }

  restore(file: string): void {
    const stored = listTensors(file);
    scope(() => {
      const pairs = this.#state().map(
        ([name, view]) => [view, expectTensor(stored.get(name), name, view.shape, file)] as const,
      );
      for (const [view, source] of pairs) scope(() => void ops.copyInto(view, readTensor(source)));
    });
  }

  free(): void {
    this.#arena.free();
  }

  /** Views under the checkpoint's own names, so that the file does not depend on how weights are stacked. */
  #state(): [string, Tensor][] {
    const views = this.#slots.flatMap(({ parameter, mean, square }) =>
      Object.entries({ weight: parameter.tensor, mean, square }).flatMap(([kind, tensor]) =>
        unstack(parameter, tensor).map(([name, view]): [string, Tensor] => [`${kind}/${name}`, view]),
      ),
    );
    return [...views, ["updates", this.#updates]];
  }
}
