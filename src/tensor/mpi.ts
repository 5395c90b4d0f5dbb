// The raw surface of native/mpi/mpi.cc, and sums of tensors across ranks. They pass through the host's memory,
// which suits any device and is cheap for an adapter's gradient.
import { constants } from "node:os";
import { at, sum } from "../base/arrays.js";
import { addon } from "./addon.js";
import * as ops from "./ops.js";
import { scope, type Tensor } from "./tensor.js";
import { elementCount } from "./transfer.js";

export interface Mpi {
  start(): [rank: number, size: number];
  sum(address: object, count: number): void;
  gather(bytes: Uint8Array): Uint8Array[];
  finish(): void;
}

export function loadMpi(path: string): Mpi {
  const module = { exports: {} };
  // MPI's own plug-ins look for its symbols globally.
  process.dlopen(module, path, constants.dlopen.RTLD_NOW | constants.dlopen.RTLD_GLOBAL);
  return module.exports as Mpi;
}

/** Small tensors travel together, in messages of about this many numbers. */
const bucketSize = 1 << 22;

/** Replaces each tensor with its sum over the ranks. */
export function sumAcrossRanks(mpi: Mpi, tensors: readonly Tensor[]): void {
  const sizeOf = (tensor: Tensor): number => elementCount(tensor.shape);
  const buckets: Tensor[][] = [];
  let room = 0;
  for (const tensor of tensors) {
    if (room <= 0) {
      buckets.push([]);
      room = bucketSize;
    }
    at(buckets, -1).push(tensor);
    room -= sizeOf(tensor);
  }
  for (const bucket of buckets) {
    scope(() => {
      const sizes = bucket.map(sizeOf);
      const flat = bucket.map((tensor) => ops.reshape(tensor, [-1]));
      const values = ops.to(ops.cat(flat, 0), "f32", "cpu");
      mpi.sum(addon().address(values), sum(sizes));
      const pieces = ops.split(ops.to(values, "f32", at(bucket, 0).device), sizes, 0);
      for (const [index, tensor] of bucket.entries())
        ops.copyInto(tensor, ops.reshape(at(pieces, index), tensor.shape));
    });
  }
}
