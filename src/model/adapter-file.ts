// adapter_model.safetensors, as PEFT names and arranges it.
import { join } from "node:path";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { LowRank } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import type { Tensor } from "../tensor/tensor.js";
import { adapterWeightsFile, readAdapterConfig } from "./adapter-config.js";
import { type Architecture, linearsOf } from "./architecture.js";
import { type LinearLayout, outputsOf } from "./blocks/block.js";
import { isOutsideText, storedModule } from "./families/multimodal.js";
import { expectTensor, listTensors, readTensor } from "./safetensors.js";

const peftPrefix = "base_model.model.";

export function peftName(module: string, matrix: "A" | "B"): string {
  return `${peftPrefix}${module}.lora_${matrix}.weight`;
}

/** PEFT holds one pair for the same projection of all of a layer's experts. This gives each module its share. */
function splitAmongExperts({ down, up }: LowRank, linears: LinearLayout[]): [string, LowRank][] {
  const downs = ops.reshape(down, [linears.length, -1, at(down.shape, 1)]);
  const ups = ops.reshape(up, [at(up.shape, 0), -1, linears.length]);
  return linears.flatMap(({ parts }, expert) => {
    const own = ops.select(downs, 0, expert);
    const sizes = parts.map((part) => part.outputs);
    return ops
      .split(ops.select(ups, 2, expert), sizes, 0)
      .map((rows, part): [string, LowRank] => [at(parts, part).name, { down: own, up: rows }]);
  });
}

/** Each adapted module's pair, on the CPU, by the checkpoint's name for the module. */
export function readPairs(architecture: Architecture, folder: string): Map<string, LowRank> {
  const file = join(folder, adapterWeightsFile);
  const stored = listTensors(file);
  const moduleOf = (name: string): string => name.replace(peftPrefix, "").replace(/\.lora_[AB]\.weight$/, "");
  const modules = [...new Set([...stored.keys()].map(moduleOf))].filter((module) => !isOutsideText(module));
  const { moduleRank, fusedRank } = readAdapterConfig(folder, modules);
  const read = (module: string, rank: number, inputs: number, outputs: number): LowRank => {
    const matrix = (name: string, shape: number[]): Tensor =>
      readTensor(expectTensor(stored.get(name), name, shape, file));
    return {
      down: matrix(peftName(module, "A"), [rank, inputs]),
      up: matrix(peftName(module, "B"), [outputs, rank]),
    };
  };
  const sizes = new Map(
    linearsOf(architecture).flatMap(({ parts, inputs }) =>
      parts.map(({ name, outputs }) => [name, { inputs, outputs }]),
    ),
  );
  const mixtures = architecture.layers.flatMap(({ mlp: { block } }) =>
    block.kind === "experts" ? block : [],
  );

  const pairsOf = (module: string): [string, LowRank][] => {
    const name = storedModule(module, architecture);
    const size = sizes.get(name);
    if (size) return [[name, read(module, moduleRank, size.inputs, size.outputs)]];
    // With both projections adapted, PEFT wraps the experts twice, and calls the inner wrapper `base_layer`.
    const experts = mixtures.find((mixture) => mixture.name === name.replace(/\.base_layer$/, ""))?.experts;
    if (!experts)
      throw new InputError(`${file}: ${module} is not LoRA on a linear module of this model's layers`);
    const { up, down } = at(experts, 0);
    const shapes = (["A", "B"] as const).map((matrix) => stored.get(peftName(module, matrix))?.shape);
    const isDown = shapes[0]?.[1] === down.inputs && shapes[1]?.[0] === outputsOf(down);
    const [linear, rank] = isDown ? [down, moduleRank] : [up, fusedRank];
    return splitAmongExperts(
      read(module, experts.length * rank, linear.inputs, outputsOf(linear)),
      experts.map((expert) => (isDown ? expert.down : expert.up)),
    );
  };
  return new Map(modules.flatMap(pairsOf));
}
