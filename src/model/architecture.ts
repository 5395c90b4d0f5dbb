// The description of a model that the one decoder runs. A family turns its config.json into this.
import { sum } from "../base/arrays.js";
import type { Attention } from "./blocks/attention.js";
import type { Block, LinearLayout, NormLayout, TensorLayout } from "./blocks/block.js";
import type { DeltaNet } from "./blocks/delta-net.js";
import type { Dense } from "./blocks/dense.js";
import type { Experts } from "./blocks/experts.js";
import type { ShortConvolution } from "./blocks/short-convolution.js";

export type Mixer = Attention | DeltaNet | ShortConvolution;
export type Mlp = Dense | Experts;

/** A block whose output is added to its input, with the norms on its way in and out. */
export interface Residual<Kind extends Block = Block> {
  before?: NormLayout;
  block: Kind;
  after?: NormLayout;
}

export interface LayerLayout {
  mixer: Residual<Mixer>;
  mlp: Residual<Mlp>;
  /** Runs last. */
  extra?: Residual;
  /** One number that multiplies the layer's output. */
  scale?: TensorLayout;
}

/** Names are those of the checkpoint's modules, without `.weight`. */
export interface Architecture {
  vocabulary: number;
  hidden: number;
  maxPositions: number;
  norm: { kind: "rms" | "layer"; epsilon: number };
  /** Linear weights are stored [inputs, outputs]. */
  transposed: boolean;
  /** What begins the trunk's names. Some checkpoints leave it out. */
  prefix: string;
  embedding: string;
  embeddingScale?: number;
  /** Learned positions, added to the embedding. */
  positionTable?: TensorLayout;
  /** Runs on the embedding, before the layers. */
  opening?: Block;
  layers: LayerLayout[];
  /** Multiplies each block's output before it is added. */
  residualScale?: number;
  finalNorm: NormLayout;
  /** Undefined if the head is the embedding. */
  head?: string;
  logitScale?: number;
  /** Logits pass through a tanh that keeps them below this. */
  logitCap?: number;
  /** Of a multimodal checkpoint: the shapes of the weights that text never uses. They are saved as they came. */
  unused?: Map<string, number[]>;
  /** Of a multimodal checkpoint: transformers can also load just its text model, with other names. */
  loadsAlone?: boolean;
}

export function residualsOf({ mixer, mlp, extra }: LayerLayout): Residual[] {
  return extra ? [mixer, mlp, extra] : [mixer, mlp];
}

export type WeightLayout = TensorLayout | LinearLayout;

/** Every weight but the embedding and the head. Random presets are stored in this order, so it must not change. */
export function weightLayouts(architecture: Architecture): WeightLayout[] {
  const { positionTable, opening, layers, finalNorm } = architecture;
  const suffixes = architecture.norm.kind === "layer" ? ["weight", "bias"] : ["weight"];
  const ofNorm = ({ name, size }: NormLayout): TensorLayout[] =>
    name ? suffixes.map((suffix) => ({ name: `${name}.${suffix}`, shape: [size] })) : [];
  const ofBlocks = (blocks: Block[]): WeightLayout[] => [
    ...blocks.flatMap((block) => [...block.norms.flatMap(ofNorm), ...block.tensors]),
    ...blocks.flatMap((block) => block.linears),
  ];
  const ofLayer = (layer: LayerLayout): WeightLayout[] => [
    ...residualsOf(layer).flatMap(({ before, after }) => [before ?? [], after ?? []].flat().flatMap(ofNorm)),
    ...ofBlocks(residualsOf(layer).map(({ block }) => block)),
    ...(layer.scale ? [layer.scale] : []),
  ];
  return [
    ...(positionTable ? [positionTable] : []),
    ...ofBlocks(opening ? [opening] : []),
    ...layers.flatMap(ofLayer),
    ...ofNorm(finalNorm),
  ];
}

/** Every linear module but the head. */
export function linearsOf(architecture: Architecture): LinearLayout[] {
  return weightLayouts(architecture).filter((layout) => "parts" in layout);
}

/** The shape of every weight that a checkpoint must hold, by name. */
export function weightShapes(architecture: Architecture): Map<string, number[]> {
  const { vocabulary, hidden, transposed, embedding, head, unused = [] } = architecture;
  const shapes = new Map([[`${embedding}.weight`, [vocabulary, hidden]]]);
  for (const layout of weightLayouts(architecture)) {
    if ("shape" in layout) {
      shapes.set(layout.name, layout.shape);
      continue;
    }
    for (const { name, outputs } of layout.parts) {
      shapes.set(`${name}.weight`, transposed ? [layout.inputs, outputs] : [outputs, layout.inputs]);
      if (layout.bias) shapes.set(`${name}.bias`, [outputs]);
    }
  }
  if (head) shapes.set(`${head}.weight`, [vocabulary, hidden]);
  return new Map([...shapes, ...unused]);
}

/** How many numbers the sampler caches: keys and values for each token, and recurrent state for each sequence. */
export function cacheSizes({ layers }: Architecture): { perToken: number; perSequence: number } {
  const mixers = layers.map((layer) => layer.mixer.block);
  return {
    perToken: 2 * sum(mixers.map(({ keyWidth = 0 }) => keyWidth)),
    perSequence: sum(mixers.flatMap(({ stateSizes = [] }) => stateSizes)),
  };
}
