// Gemma 4's per-layer embeddings: each token brings a small vector for every layer, which that layer gates in.
import * as ops from "../../tensor/ops.js";
import { indices } from "../../tensor/transfer.js";
import { type Block, linear, type TensorLayout } from "./block.js";
import { type Activation, activate } from "./dense.js";

export interface LayerInputSizes {
  vocabulary: number;
  hidden: number;
  layers: number;
  /** Of each layer's vector. */
  size: number;
}

const sharedName = (layer: number): string => `input of layer ${layer}`;

/** Makes every layer's vector from the token and its embedding, and passes the embedding on unchanged. */
export function layerInputs(trunk: string, { vocabulary, hidden, layers, size }: LayerInputSizes): Block {
  const width = layers * size;
  const table: TensorLayout = {
    name: `${trunk}.embed_tokens_per_layer.weight`,
    shape: [vocabulary, width],
    use: "table",
  };
  const projection = linear(trunk, hidden, { per_layer_model_projection: width });
  const norm = { name: `${trunk}.per_layer_projection_norm`, size };
  return {
    norms: [norm],
    tensors: [table],
    linears: [projection],
    activations: 2 * width,
    prepare({ backend, packed }) {
      const ids = indices(packed.tokens, backend.device);
      return (x, modules) => {
        const looked = ops.scale(backend.lookUp(modules.tensor(table), ids), Math.sqrt(size));
        const projected = modules.norm(ops.scale(modules.project(x, projection), hidden ** -0.5), norm);
        const all = ops.scale(ops.add(projected, looked), Math.SQRT1_2);
        for (const [layer, own] of ops.split(all, Array(layers).fill(size), 1).entries()) {
          modules.share(sharedName(layer), own);
        }
        return ops.reshape(x, x.shape);
      };
    },
  };
}

/** The block of layer `index`, whose module is `name`, that reads its vector. */
export function layerInputGate(
  name: string,
  index: number,
  { hidden, size }: LayerInputSizes,
  activation: Activation,
): Block {
  const gate = linear(name, hidden, { per_layer_input_gate: size });
  const out = linear(name, size, { per_layer_projection: hidden });
  return {
    norms: [],
    tensors: [],
    linears: [gate, out],
    activations: 3 * size,
    prepare: () => (x, modules) => {
      const opening = activate(modules.project(x, gate), activation);
      return modules.project(ops.mul(opening, modules.shared(sharedName(index))), out);
    },
  };
}
