// The GGUF container, version 3: typed metadata, a table of tensors, then their data. All of it is little-endian.
import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import type { Take } from "../merged-weights.js";
import type { WeightType } from "../types.js";
import { q8Block } from "./q8.js";

export const ggufMagic = "GGUF";
const alignment = 32;

/** A bare number is a uint32. */
export type Value =
  | string
  | boolean
  | number
  | { float: number }
  | { strings: string[] }
  | { booleans: boolean[] }
  | Int32Array
  | Float32Array;
export type Metadata = Record<string, Value | undefined>;

export interface GgufTensor {
  name: string;
  type: WeightType;
  /** Rows first, as PyTorch has it. */
  shape: number[];
  write(take: Take): void;
}

/** ggml's code for a tensor of each type, llama.cpp's for a file mostly of it, and the bytes a weight takes. */
export const weightTypes: Record<WeightType, { tensor: number; file: number; bytes: number }> = {
  f32: { tensor: 0, file: 0, bytes: 4 },
  f16: { tensor: 1, file: 1, bytes: 2 },
  q8_0: { tensor: 8, file: 7, bytes: q8Block.bytes / q8Block.weights },
  bf16: { tensor: 30, file: 32, bytes: 2 },
};

const valueCodes = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };

function bytesOf(values: ArrayBufferView): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

function uint32(value: number): Uint8Array {
  return bytesOf(Uint32Array.of(value));
}

function uint64(value: number): Uint8Array {
  return bytesOf(BigUint64Array.of(BigInt(value)));
}

function string(text: string): Uint8Array {
  const length = Buffer.byteLength(text);
  const bytes = Buffer.allocUnsafe(8 + length);
  bytes.writeBigUInt64LE(BigInt(length));
  bytes.write(text, 8);
  return bytes;
}

function encodeValue(value: Value): Uint8Array[] {
  if (typeof value === "string") return [uint32(valueCodes.string), string(value)];
  if (typeof value === "boolean") return [uint32(valueCodes.bool), Uint8Array.of(Number(value))];
  if (typeof value === "number") return [uint32(valueCodes.uint32), uint32(value)];
  if ("float" in value) return [uint32(valueCodes.float32), bytesOf(Float32Array.of(value.float))];
  const array = (code: number, length: number, items: Uint8Array): Uint8Array[] => [
    uint32(valueCodes.array),
    uint32(code),
    uint64(length),
    items,
  ];
  if ("booleans" in value)
    return array(valueCodes.bool, value.booleans.length, Uint8Array.from(value.booleans, Number));
  if ("strings" in value)
    return array(valueCodes.string, value.strings.length, Buffer.concat(value.strings.map(string)));
  return array(
    value instanceof Int32Array ? valueCodes.int32 : valueCodes.float32,
    value.length,
    bytesOf(value),
  );
}

function sizeOf({ shape, type }: GgufTensor): number {
  return shape.reduce((count, length) => count * length, 1) * weightTypes[type].bytes;
}

function paddingAfter(length: number): Uint8Array {
  return new Uint8Array((alignment - (length % alignment)) % alignment);
}

function header(metadata: Metadata, tensors: readonly GgufTensor[]): Uint8Array {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [[string(key), ...encodeValue(value)]],
  );
  let offset = 0;
  const table = tensors.flatMap((tensor) => {
    const { name, shape, type } = tensor;
    const start = offset;
    offset += sizeOf(tensor) + paddingAfter(sizeOf(tensor)).length;
    const dimensions = shape.toReversed().map(uint64);
    return [
      string(name),
      uint32(shape.length),
      ...dimensions,
      uint32(weightTypes[type].tensor),
      uint64(start),
    ];
  });
  const counts = [uint64(tensors.length), uint64(entries.length)];
  const bytes = Buffer.concat([Buffer.from(ggufMagic), uint32(3), ...counts, ...entries.flat(), ...table]);
  return Buffer.concat([bytes, paddingAfter(bytes.length)]);
}

/** `before` is awaited ahead of each tensor. */
export async function writeGguf(
  file: string,
  metadata: Metadata,
  tensors: readonly GgufTensor[],
  before: (index: number) => Promise<void>,
): Promise<void> {
  const descriptor = openSync(file, "w");
  const take: Take = (bytes) => writeFileSync(descriptor, bytes);
  try {
    take(header(metadata, tensors));
    for (const [index, tensor] of tensors.entries()) {
      await before(index);
      tensor.write(take);
      take(paddingAfter(sizeOf(tensor)));
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
