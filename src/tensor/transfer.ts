// Numbers in and out of tensors. Reading from an accelerator waits for it to finish.
import { addon } from "./addon.js";
import { contiguous, detach, empty, to } from "./ops.js";
import { type Dtype, dtypes, scope, type Tensor } from "./tensor.js";

function bytesOf(values: ArrayBufferView): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

function upload(values: ArrayBufferView, shape: number[], dtype: Dtype): Tensor {
  const tensor = empty(shape, dtype);
  addon().write(tensor, 0, bytesOf(values));
  return tensor;
}

export function floats(values: ArrayLike<number>, shape: number[], device = "cpu"): Tensor {
  return scope(() => to(upload(Float32Array.from(values), shape, "f32"), "f32", device));
}

export function doubles(values: ArrayLike<number>, shape: number[]): Tensor {
  return upload(Float64Array.from(values), shape, "f64");
}

/** In int64, the type that indexes. */
export function integers(values: ArrayLike<number>, shape: number[], device = "cpu"): Tensor {
  return scope(() => to(upload(Int32Array.from(values), shape, "int32"), "int64", device));
}

/** A list of rows or ids. */
export function indices(values: ArrayLike<number>, device: string): Tensor {
  return integers(values, [values.length], device);
}

/** In int32, which flash attention takes. */
export function smallIntegers(values: ArrayLike<number>, shape: number[], device: string): Tensor {
  return scope(() => to(upload(Int32Array.from(values), shape, "int32"), "int32", device));
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function byteLength(shape: readonly number[], dtype: Dtype): number {
  return elementCount(shape) * dtypes[dtype].bytes;
}

function onHost(tensor: Tensor, dtype: Dtype): Tensor {
  return contiguous(to(detach(tensor), dtype, "cpu"));
}

export function toFloats(tensor: Tensor): Float32Array {
  const values = new Float32Array(elementCount(tensor.shape));
  scope(() => addon().read(onHost(tensor, "f32"), 0, bytesOf(values)));
  return values;
}

// Large tensors pass through one small buffer, so that V8 never holds a copy of the model.
const piece = new Uint8Array(1 << 22);

function eachPiece(length: number, visit: (bytes: Uint8Array, offset: number) => void): void {
  for (let offset = 0; offset < length; offset += piece.length) {
    visit(piece.subarray(0, Math.min(piece.length, length - offset)), offset);
  }
}

/** A CPU tensor whose bytes `fill` supplies, piece by piece. */
export function fromBytes(
  shape: number[],
  dtype: Dtype,
  fill: (bytes: Uint8Array, offset: number) => void,
): Tensor {
  const tensor = empty(shape, dtype);
  eachPiece(byteLength(shape, dtype), (bytes, offset) => {
    fill(bytes, offset);
    addon().write(tensor, offset, bytes);
  });
  return tensor;
}

/** Hands over the tensor's bytes in order. Each piece is overwritten by the next. */
export function toBytes(tensor: Tensor, take: (bytes: Uint8Array) => void): void {
  scope(() => {
    const host = onHost(tensor, tensor.dtype);
    eachPiece(byteLength(host.shape, host.dtype), (bytes, offset) => {
      addon().read(host, offset, bytes);
      take(bytes);
    });
  });
}
