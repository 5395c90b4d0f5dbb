// A model's weights under ggml's names, and how each is rearranged on its way there.
import { at } from "../../base/arrays.js";
import { type Architecture, type LayerLayout, weightShapes } from "../../model/architecture.js";
import type { Attention } from "../../model/blocks/attention.js";
import { type Block, type LinearLayout, type NormLayout, outputsOf } from "../../model/blocks/block.js";
import type { DeltaNet } from "../../model/blocks/delta-net.js";
import type { Dense } from "../../model/blocks/dense.js";
import type { Experts } from "../../model/blocks/experts.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import type { GgufFamily } from "./families.js";

type Arrange = (weight: Tensor) => Tensor;

export interface Placement {
  name: string;
  shape: number[];
  /** The checkpoint's tensors that are written one after another. */
  sources: string[];
  arrange?: Arrange;
  /** llama.cpp reads it only in fp32, as it does all vectors. */
  precise?: boolean;
}

/** transformers rotates a head's first half with its second. Some of llama.cpp's families rotate neighbouring rows. */
function interleaveHalves(weight: Tensor, headSize: number): Tensor {
  const halves = ops.reshape(weight, [at(weight.shape, 0) / headSize, 2, headSize / 2, -1]);
  return ops.reshape(ops.transpose(halves, 1, 2), weight.shape);
}

/** In transformers, neighbouring value heads share a key head. In llama.cpp, the key heads take turns. */
function tileValueHeads(weight: Tensor, { heads, keyHeads }: DeltaNet, dim = 0): Tensor {
  const grouped = ops.reshape(weight, [dim === 0 ? 1 : at(weight.shape, 0), keyHeads, heads / keyHeads, -1]);
  return ops.reshape(ops.transpose(grouped, 1, 2), weight.shape);
}

class Placer {
  readonly placements: Placement[] = [];
  readonly #architecture: Architecture;
  readonly #family: GgufFamily;
  readonly #shapes: Map<string, number[]>;

  constructor(architecture: Architecture, family: GgufFamily) {
    this.#architecture = architecture;
    this.#family = family;
    this.#shapes = weightShapes(architecture);
  }

  tensor(name: string, source: string, changes: Partial<Placement> = {}): void {
    this.placements.push({ name, sources: [source], shape: this.#shapes.get(source) ?? [], ...changes });
  }

  /** llama.cpp's norms multiply by the plain weight. */
  norm(name: string, norm: NormLayout | undefined, factor = 1): void {
    if (!norm?.name) return;
    const arrange: Arrange = (weight) =>
      ops.scale(ops.addScalar(ops.to(weight, "f32"), norm.addsOne ? 1 : 0), factor);
    this.tensor(`${name}.weight`, `${norm.name}.weight`, { arrange });
    if (this.#architecture.norm.kind === "layer") this.tensor(`${name}.bias`, `${norm.name}.bias`);
  }

  /** `names` and `arranges` go with the parts, in order. */
  linear(
    names: string[],
    { parts, inputs, bias }: LinearLayout,
    arranges: (Arrange | undefined)[] = [],
  ): void {
    const flip: Arrange = (weight) => ops.transpose(weight, 0, 1);
    for (const [index, { name, outputs }] of parts.entries()) {
      const arrange = arranges[index];
      const changes = { shape: [outputs, inputs], arrange: this.#architecture.transposed ? flip : arrange };
      this.tensor(`${at(names, index)}.weight`, `${name}.weight`, changes);
      if (bias) this.tensor(`${at(names, index)}.bias`, `${name}.bias`, { arrange });
    }
  }

  layer(blk: string, { mixer, mlp, extra, scale }: LayerLayout): void {
    this.norm(`${blk}.attn_norm`, mixer.before);
    this.norm(`${blk}.post_attention_norm`, mixer.after);
    this.norm(`${blk}.${this.#family.mlpNorm ?? "ffn_norm"}`, mlp.before);
    this.norm(`${blk}.post_ffw_norm`, mlp.after);
    if (mixer.block.kind === "attention") this.#attention(blk, mixer.block);
    else if (mixer.block.kind === "delta-net") this.#deltaNet(blk, mixer.block);
    else this.#shortConvolution(blk, mixer.block);
    if (mlp.block.kind === "dense") this.#dense(blk, mlp.block);
    else this.#experts(blk, mlp.block);
    if (scale) this.tensor(`${blk}.layer_output_scale.weight`, scale.name);
    if (!extra) return;
    this.linear([`${blk}.inp_gate`], at(extra.block.linears, 0));
    this.linear([`${blk}.proj`], at(extra.block.linears, 1));
    this.norm(`${blk}.post_norm`, extra.after);
  }

  #attention(blk: string, attention: Attention): void {
    const { qkv, out, queryNorm, keyNorm, headSize, scale = headSize ** -0.5, borrows } = attention;
    const theirScale = this.#family.scale?.(this.#architecture, attention) ?? scale;
    this.norm(`${blk}.attn_q_norm`, queryNorm, scale / theirScale);
    this.norm(`${blk}.attn_k_norm`, keyNorm);
    const parts = qkv.parts.length === 1 && !borrows ? ["qkv"] : ["q", "k", "v"];
    const turn: Arrange = (weight) => interleaveHalves(weight, headSize);
    const names = parts.map((part) => `${blk}.attn_${part}`);
    this.linear(names, qkv, this.#family.interleaved ? [turn, turn] : []);
    this.linear([`${blk}.attn_output`], out);
  }

  #deltaNet(blk: string, net: DeltaNet): void {
    const keyRows = 2 * net.keyHeads * net.keySize;
    const valueRows = net.heads * net.valueSize;
    const tile: Arrange = (weight) => tileValueHeads(weight, net);
    const tileAfterKeys: Arrange = (weight) => {
      const [keys, values] = ops.split(weight, [keyRows, valueRows], 0) as [Tensor, Tensor];
      return ops.cat([keys, tile(values)], 0);
    };
    const inputNames = ["attn_qkv", "attn_gate", "ssm_beta", "ssm_alpha"].map((name) => `${blk}.${name}`);
    this.linear(inputNames, at(net.linears, 0), [tileAfterKeys, tile, tile, tile]);
    this.linear([`${blk}.ssm_out`], at(net.linears, 1), [(weight) => tileValueHeads(weight, net, 1)]);
    this.norm(`${blk}.ssm_norm`, net.norms[0]);
    const filter = { shape: [keyRows + valueRows, net.taps], arrange: tileAfterKeys, precise: true };
    this.tensor(`${blk}.ssm_conv1d.weight`, `${net.name}.conv1d.weight`, filter);
    this.tensor(`${blk}.ssm_dt.bias`, `${net.name}.dt_bias`, { arrange: tile });
    const rate: Arrange = (logRate) => ops.scale(ops.exp(ops.to(tile(logRate), "f32")), -1);
    this.tensor(`${blk}.ssm_a`, `${net.name}.A_log`, { arrange: rate });
  }

  #shortConvolution(blk: string, { linears, tensors }: Block): void {
    const { name, shape } = at(tensors, 0);
    this.linear([`${blk}.shortconv.in_proj`], at(linears, 0));
    this.linear([`${blk}.shortconv.out_proj`], at(linears, 1));
    this.tensor(`${blk}.shortconv.conv.weight`, name, { shape: [at(shape, 0), at(shape, 2)], precise: true });
  }

  #dense(blk: string, { up, down }: Dense): void {
    const width = down.inputs;
    const names = [`${blk}.ffn_gate`, `${blk}.ffn_up`];
    if (up.parts.length === 1 && outputsOf(up) > width && !this.#family.fusedMlp) {
      for (const [half, name] of names.entries()) {
        const arrange: Arrange = (weight) => ops.narrow(weight, 0, half * width, width);
        this.tensor(`${name}.weight`, `${at(up.parts, 0).name}.weight`, {
          shape: [width, up.inputs],
          arrange,
        });
      }
    } else {
      this.linear(names.slice(-up.parts.length), up);
    }
    this.linear([`${blk}.ffn_down`], down);
  }

  #experts(blk: string, { router, experts }: Experts): void {
    this.tensor(`${blk}.ffn_gate_inp.weight`, `${at(router.parts, 0).name}.weight`, { precise: true });
    const weightsOf = ({ up, down }: Dense): string[] =>
      [...up.parts, ...down.parts].map(({ name }) => `${name}.weight`);
    for (const [index, role] of ["gate", "up", "down"].entries()) {
      const sources = experts.map((expert) => at(weightsOf(expert), index));
      const shape = [experts.length, ...(this.#shapes.get(at(sources, 0)) ?? [])];
      this.placements.push({ name: `${blk}.ffn_${role}_exps.weight`, shape, sources });
    }
  }
}

export function placeWeights(architecture: Architecture, family: GgufFamily): Placement[] {
  const { embedding, positionTable, opening, layers, finalNorm, head } = architecture;
  const placer = new Placer(architecture, family);
  placer.tensor("token_embd.weight", `${embedding}.weight`);
  if (positionTable) placer.tensor("position_embd.weight", positionTable.name, { precise: true });
  if (opening) {
    placer.tensor("per_layer_token_embd.weight", at(opening.tensors, 0).name);
    placer.linear(["per_layer_model_proj"], at(opening.linears, 0));
    placer.norm("per_layer_proj_norm", opening.norms[0]);
  }
  for (const [index, layer] of layers.entries()) placer.layer(`blk.${index}`, layer);
  placer.norm(family.finalNorm ?? "output_norm", finalNorm);
  // With no `output`, llama.cpp ties the head to the embedding.
  if (head) placer.tensor("output.weight", `${head}.weight`);
  return placer.placements;
}
