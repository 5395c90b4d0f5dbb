// A model's weights with its adapter added in fp32, one tensor at a time, so that an export needs little memory.
import { Adapter } from "../model/adapter.js";
import { weightReader } from "../model/weights.js";
import { ensureAddon } from "../setup/index.js";
import { loadAddon } from "../tensor/addon.js";
import { openDevice } from "../tensor/device.js";
import * as ops from "../tensor/ops.js";
import { type Dtype, scope, type Tensor } from "../tensor/tensor.js";
import { toBytes } from "../tensor/transfer.js";
import type { ExportSource } from "./source.js";

export type Take = (bytes: Uint8Array) => void;

/** Hands over the bytes of the checkpoint's tensor `name`, in its stored layout unless `arrange` changes that. */
export type WriteWeight = (
  name: string,
  dtype: Dtype,
  take: Take,
  arrange?: (weight: Tensor) => Tensor,
) => void;

export async function withMergedWeights<T>(
  { files, architecture }: ExportSource,
  onProgress: (message: string) => void,
  body: (write: WriteWeight) => Promise<T>,
): Promise<T> {
  loadAddon((await ensureAddon({ onProgress })).addon);
  openDevice({ device: "cpu", precision: "fp32" });
  const read = weightReader(files.folder, architecture);
  const adapter = files.adapter ? Adapter.load(architecture, "cpu", files.adapter) : undefined;
  const flip = (weight: Tensor): Tensor => (architecture.transposed ? ops.transpose(weight, 0, 1) : weight);
  const merged = (name: string): Tensor => {
    const weight = read(name);
    if (!adapter || weight.shape.length < 2) return weight;
    return flip(adapter.merge(name.replace(/\.weight$/, ""), flip(weight)));
  };
  try {
    return await body((name, dtype, take, arrange = (weight) => weight) =>
      scope(() => toBytes(ops.to(arrange(merged(name)), dtype), take)),
    );
  } finally {
    adapter?.free();
  }
}
