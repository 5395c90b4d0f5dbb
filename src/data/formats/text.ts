// Bytes to text, a piece at a time. Finding the encoding and decoding it are left to libraries.
import { isAscii, isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { createRequire } from "node:module";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import iconv from "iconv-lite";
import { InputError } from "../../base/errors.js";

const pieceBytes = 1 << 16;

/** The start of a stream, of at least `length` unless the stream is shorter, and the whole stream again. */
export async function peek<Piece extends { length: number }>(
  stream: AsyncIterable<Piece>,
  length: number,
): Promise<[Piece[], AsyncIterable<Piece>]> {
  const iterator = stream[Symbol.asyncIterator]();
  const start: Piece[] = [];
  for (let seen = 0; seen < length; ) {
    const next = await iterator.next();
    if (next.done) break;
    start.push(next.value);
    seen += next.value.length;
  }
  async function* whole(): AsyncGenerator<Piece> {
    yield* start;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [start, whole()];
}

export interface OpenFile {
  /** The first of `bytes`. */
  start: Buffer;
  /** After unzipping. */
  bytes: AsyncIterable<Buffer>;
  zipped: boolean;
  close(): void;
}

/** The file is read once, so it may be a pipe. `-` is standard input. */
export async function openBytes(path: string): Promise<OpenFile> {
  const file = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: pieceBytes });
  let [start, bytes] = await peek<Buffer>(file, 128);
  const zipped = Buffer.concat(start).toString("hex", 0, 2) === "1f8b";
  if (zipped) {
    // The reader of the last stream receives any error of the pipeline.
    const unzipped = pipeline(Readable.from(bytes), createGunzip({ chunkSize: pieceBytes }), () => {});
    [start, bytes] = await peek<Buffer>(unzipped, 128);
  }
  return { start: Buffer.concat(start), bytes, zipped, close: () => file.destroy() };
}

export function countLines(text: string): number {
  let count = 0;
  for (let index = text.indexOf("\n"); index >= 0; index = text.indexOf("\n", index + 1)) count++;
  return count;
}

const detectEncodings = ["utf-8", "utf-16", "utf-16le", "utf-16be", "windows-1252"];
/** Any bytes decode as Windows-1252. These do so as nonsense: UTF-8's `é` or `’`, or a word of another script. */
const notWindows1252 = /[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\x80-\xff]{5}/;

function encodingOf(sample: Buffer): string {
  if (isUtf8(sample) && !sample.includes(0)) return "utf-8";
  // It takes a tenth of a second to load.
  const { detect } = createRequire(import.meta.url)("jschardet") as typeof import("jschardet");
  // Its byte order is often wrong for text that is rich in digits, and the decoder finds that for itself.
  return (detect(sample, { detectEncodings }).encoding ?? "utf-8").toLowerCase().replace(/-[bl]e$/, "");
}

/** Takes each piece, and then none. The text has no byte-order mark, and every line ending is `\n`. */
function pieceDecoder(name: string): (piece?: Buffer) => string {
  let encoding: string | undefined;
  let decoder: ReturnType<typeof iconv.getDecoder> | undefined;
  let line = 1;
  let heldReturns = "";
  const refuse = (before: string, cause: string): never => {
    throw new InputError(`${name}:${line + countLines(before)}: ${cause}. Save the file as UTF-8 text.`);
  };
  const decode = (bytes: Buffer): string => {
    // ASCII says nothing of the encoding, and a file's first accent may come after megabytes of it.
    if (!decoder && isAscii(bytes) && !bytes.includes(0)) return bytes.toString();
    encoding ??= encodingOf(bytes);
    decoder ??= iconv.getDecoder(encoding);
    const isMisread =
      encoding === "utf-8"
        ? !isUtf8(bytes)
        : encoding === "windows-1252" && notWindows1252.test(bytes.toString("latin1"));
    if (!isMisread) return decoder.write(bytes);
    const [readable = ""] = bytes.toString().split("\uFFFD");
    return refuse(
      readable,
      "the file mixes UTF-8 with another encoding, or is not UTF-8, UTF-16 or Windows-1252",
    );
  };
  return (piece) => {
    let text = heldReturns + (piece ? decode(piece) : (decoder?.end() ?? ""));
    // Python's csv module on Windows ends lines with \r\r\n unless it is told otherwise.
    heldReturns = piece ? (/\r{1,2}$/.exec(text.slice(-2))?.[0] ?? "") : "";
    text = text.slice(0, text.length - heldReturns.length).replace(/\r\r?\n|\r/g, "\n");
    if (line === 1) text = text.replace(/^\uFEFF+/, "");
    if (text.includes("\0")) refuse(text.slice(0, text.indexOf("\0")), "the file holds binary data");
    line += countLines(text);
    return text;
  };
}

export async function* decodeText(name: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decode = pieceDecoder(name);
  let held: Buffer = Buffer.alloc(0);
  for await (const piece of bytes) {
    // A piece ends before its last character, so that an encoding is never judged by half of one.
    const all = Buffer.concat([held, piece]);
    const last = all.subarray(-4).findLastIndex((byte) => byte < 0x80 || byte >= 0xc0);
    const end = all.length < 8 ? 0 : all.length - 4 + (last < 0 ? 4 : last);
    held = all.subarray(end);
    yield decode(all.subarray(0, end));
  }
  yield decode(held) + decode();
}

export function decodeWhole(name: string, bytes: Buffer): string {
  const decode = pieceDecoder(name);
  return decode(bytes) + decode();
}
