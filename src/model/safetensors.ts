// The safetensors format: an 8-byte length, a JSON header, then each tensor's bytes. Headers are not trusted.
import { closeSync, existsSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { codeOf, InputError, parseInput } from "../base/errors.js";
import { readJson, replaceFile } from "../base/files.js";
import type { Dtype, Tensor } from "../tensor/tensor.js";
import { byteLength, fromBytes, toBytes } from "../tensor/transfer.js";

const storedTypes = new Map<string, Dtype>(Object.entries({ F32: "f32", BF16: "bf16", F16: "f16" } as const));
const maxHeaderBytes = 100_000_000;

const count = z.int().nonnegative();
const headerEntry = z.object({
  dtype: z.string(),
  shape: z.array(count).max(8),
  data_offsets: z.tuple([count, count]),
});

export interface StoredTensor {
  file: string;
  name: string;
  /** As the file spells it. */
  type: string;
  shape: number[];
  start: number;
  end: number;
}

function withFile<T>(file: string, body: (descriptor: number) => T): T {
  let descriptor: number;
  try {
    descriptor = openSync(file, "r");
  } catch (error) {
    throw codeOf(error) === "ENOENT" ? new InputError(`${file}: no such file`) : error;
  }
  try {
    return body(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function damaged(file: string, how: string): InputError {
  return new InputError(`${file} is damaged or not a safetensors file: ${how}. Download or save it again.`);
}

function readExactly(file: string, descriptor: number, bytes: Uint8Array, position: number): void {
  for (let done = 0; done < bytes.length; ) {
    const read = readSync(descriptor, bytes, done, bytes.length - done, position + done);
    if (read === 0) throw damaged(file, "it ends early");
    done += read;
  }
}

export function listTensors(file: string): Map<string, StoredTensor> {
  return withFile(file, (descriptor) => {
    const { size } = fstatSync(descriptor);
    const prefix = Buffer.alloc(8);
    readExactly(file, descriptor, prefix, 0);
    const length = Number(prefix.readBigUInt64LE());
    if (length > Math.min(maxHeaderBytes, size - 8)) throw damaged(file, `its header claims ${length} bytes`);
    const text = Buffer.alloc(length);
    readExactly(file, descriptor, text, 8);
    let entries: [string, unknown][];
    try {
      entries = Object.entries(JSON.parse(text.toString()));
    } catch {
      throw damaged(file, "its header is not JSON");
    }
    const tensors = new Map<string, StoredTensor>();
    for (const [name, raw] of entries.filter(([key]) => key !== "__metadata__")) {
      const entry = headerEntry.safeParse(raw).data;
      if (!entry) throw damaged(file, `the entry for ${name} is malformed`);
      const [start, end] = entry.data_offsets.map((offset) => 8 + length + offset) as [number, number];
      if (end > size) throw damaged(file, `it ends before ${name} does`);
      const dtype = storedTypes.get(entry.dtype);
      if (dtype && end - start !== byteLength(entry.shape, dtype)) {
        throw damaged(file, `the shape and the size of ${name} disagree`);
      }
      tensors.set(name, { file, name, type: entry.dtype, shape: entry.shape, start, end });
    }
    return tensors;
  });
}

export const shardIndex = "model.safetensors.index.json";

/** The files that a sharded model's index names. */
export function shardNames(index: string): string[] {
  const fileName = z.string().refine((name) => name === basename(name), "a shard must lie beside its index");
  const schema = z.object({ weight_map: z.record(z.string(), fileName) });
  return [...new Set(Object.values(parseInput(schema, readJson(index), index).weight_map))];
}

/** False while some of a model's weights have yet to be downloaded. */
export function hasModelTensors(folder: string): boolean {
  const has = (name: string): boolean => existsSync(join(folder, name));
  return has("model.safetensors") || (has(shardIndex) && shardNames(join(folder, shardIndex)).every(has));
}

/** A model folder's tensors, sharded or not. */
export function listModelTensors(folder: string): Map<string, StoredTensor> {
  const single = join(folder, "model.safetensors");
  if (existsSync(single)) return listTensors(single);
  if (!existsSync(join(folder, shardIndex))) {
    throw new InputError(
      `${folder} has no model.safetensors or ${shardIndex}. Only safetensors weights are read.`,
    );
  }
  return new Map(
    shardNames(join(folder, shardIndex)).flatMap((name) => [...listTensors(join(folder, name))]),
  );
}

/** The tensor `name` of `owner` (a file or folder, for messages), checked to have this shape. */
export function expectTensor(
  stored: StoredTensor | undefined,
  name: string,
  shape: number[],
  owner: string,
): StoredTensor {
  if (!stored) throw new InputError(`${owner} lacks the tensor ${name}`);
  if (String(stored.shape) === String(shape)) return stored;
  throw new InputError(
    `${stored.file}: ${name} has the shape [${stored.shape}], but this model needs [${shape}]`,
  );
}

/** On the CPU, in its stored type. */
export function readTensor({ file, name, type, shape, start }: StoredTensor): Tensor {
  const dtype = storedTypes.get(type);
  if (!dtype) throw new InputError(`${file}: ${name} is stored as ${type}. Only F32, BF16 and F16 are read.`);
  return withFile(file, (descriptor) =>
    fromBytes(shape, dtype, (bytes, offset) => readExactly(file, descriptor, bytes, start + offset)),
  );
}

/** Whether two stored tensors have one type and the same bytes. */
export function areIdentical(first: StoredTensor, second: StoredTensor): boolean {
  const length = first.end - first.start;
  if (first.type !== second.type || length !== second.end - second.start) return false;
  const pieceBytes = 1 << 22;
  const piece = ({ file, start }: StoredTensor, offset: number): Buffer => {
    const bytes = Buffer.allocUnsafe(Math.min(pieceBytes, length - offset));
    withFile(file, (descriptor) => readExactly(file, descriptor, bytes, start + offset));
    return bytes;
  };
  for (let offset = 0; offset < length; offset += pieceBytes) {
    if (!piece(first, offset).equals(piece(second, offset))) return false;
  }
  return true;
}

export interface TensorSource {
  name: string;
  dtype: Dtype;
  shape: number[];
  write(take: (bytes: Uint8Array) => void): void;
}

export function sourcesOf(tensors: Iterable<[string, Tensor]>): TensorSource[] {
  return [...tensors].map(([name, tensor]) => ({
    name,
    dtype: tensor.dtype,
    shape: tensor.shape,
    write: (take) => toBytes(tensor, take),
  }));
}

/** Writes atomically, one tensor at a time. */
export function writeTensors(file: string, sources: readonly TensorSource[]): void {
  const header: Record<string, unknown> = { __metadata__: { format: "pt" } };
  let offset = 0;
  for (const { name, dtype, shape } of sources) {
    const start = offset;
    offset += byteLength(shape, dtype);
    header[name] = { dtype: dtype.toUpperCase(), shape, data_offsets: [start, offset] };
  }
  const json = Buffer.from(JSON.stringify(header));
  const front = Buffer.alloc(8 + Math.ceil(json.length / 8) * 8, " ");
  front.writeBigUInt64LE(BigInt(front.length - 8));
  json.copy(front, 8);
  replaceFile(file, (temporary) => {
    const descriptor = openSync(temporary, "w");
    try {
      writeFileSync(descriptor, front);
      for (const source of sources) source.write((bytes) => writeFileSync(descriptor, bytes));
    } finally {
      closeSync(descriptor);
    }
  });
}
