// TensorBoard's event files: Event protocol buffers in TFRecord framing. Only scalars and text are written.
import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { range } from "../base/arrays.js";

const crcTable = Uint32Array.from(range(256), (byte) =>
  range(8).reduce((crc) => (crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1), byte),
);

/** CRC-32C, rotated and offset as TFRecord asks. Node's own CRC-32 has another polynomial. */
function checksum(bytes: Uint8Array): Buffer {
  let crc = -1;
  for (const byte of bytes) crc = (crcTable[(crc ^ byte) & 0xff] as number) ^ (crc >>> 8);
  crc = ~crc;
  const masked = Buffer.alloc(4);
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0);
  return masked;
}

function varint(value: number): number[] {
  return value < 0x80 ? [value] : [0x80 | (value % 0x80), ...varint(Math.floor(value / 0x80))];
}

// One function for each wire type. `field` is the field's number in TensorBoard's .proto files.
function integer(field: number, value: number): Buffer {
  return Buffer.from([field << 3, ...varint(value)]);
}

function float(field: number, value: number): Buffer {
  const bytes = Buffer.allocUnsafe(5).fill((field << 3) | 5);
  bytes.writeFloatLE(value, 1);
  return bytes;
}

function double(field: number, value: number): Buffer {
  const bytes = Buffer.allocUnsafe(9).fill((field << 3) | 1);
  bytes.writeDoubleLE(value, 1);
  return bytes;
}

function nested(field: number, ...parts: (Buffer | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part)));
  return Buffer.concat([Buffer.from([(field << 3) | 2, ...varint(body.length)]), body]);
}

const stringType = 7;

/** A Summary.Value. TensorBoard reads text as Markdown, in which indented lines stay as they are. */
function summaryValue(tag: string, value: number | string): Buffer {
  if (typeof value === "number") return nested(1, nested(1, tag), float(2, value));
  const tensor = nested(8, integer(1, stringType), nested(2), nested(8, value.replace(/^/gm, "    ")));
  const metadata = nested(9, nested(1, nested(1, "text")));
  return nested(1, nested(1, tag), tensor, metadata);
}

function record(time: number, step: number, what: Buffer): Buffer {
  const event = Buffer.concat([double(1, time / 1000), integer(2, step), what]);
  const length = Buffer.alloc(8);
  length.writeUInt32LE(event.length);
  return Buffer.concat([length, checksum(length), event, checksum(event)]);
}

export class EventFile {
  readonly #file: string;

  /** Replaces what `folder` held. A TensorBoard that is watching it is told to drop what it has read. */
  constructor(folder: string) {
    const now = Date.now();
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    this.#file = join(folder, `events.out.tfevents.${(now / 1000).toFixed(3)}.rlvr`);
    const sessionStart = nested(7, integer(1, 1));
    appendFileSync(
      this.#file,
      Buffer.concat([record(now, 0, nested(3, "brain.Event:2")), record(now, 0, sessionStart)]),
    );
  }

  /** Each value is tagged `prefix/NAME`. What is neither text nor a finite number is left out. */
  add(step: number, prefix: string, values: Record<string, unknown>, time = Date.now()): void {
    const summary = Object.entries(values).flatMap(([name, value]) =>
      typeof value === "string" || Number.isFinite(value)
        ? [summaryValue(`${prefix}/${name}`, value as number | string)]
        : [],
    );
    appendFileSync(this.#file, record(time, step, nested(5, ...summary)));
  }
}
