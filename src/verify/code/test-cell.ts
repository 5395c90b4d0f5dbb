// Opens a cell of tests: JSON text, Python's notation, or LiveCodeBench's base64 of zlib of a pickle.
import { inflateSync } from "node:zlib";
import { parse } from "lossless-json";
import { InputError, messageOf } from "../../base/errors.js";
import { parseLiteral } from "../cells.js";

const MAX_UNPACKED_MB = 256;
/** Pickle's opcodes for a string, each with the number of bytes that give its length. */
const STRING_OPCODES = new Map([
  [0x8c, 1],
  [0x58, 4],
]);
const PROTOCOL = 0x80;
const FRAME = 0x95;

/** The first characters are zlib's header, at each of its levels. */
export function isPacked(cell: unknown): cell is string {
  return typeof cell === "string" && /^e[AFJN][\w+/]{10}/.test(cell) && !/[^\w+/=\r\n]/.test(cell);
}

/** Loading a pickle runs code. A pickle of one string is a header and then the string, so that is cut out. */
function pickledString(bytes: Buffer): string {
  const opcodeAt = bytes[2] === FRAME ? 11 : 2;
  const lengthBytes = STRING_OPCODES.get(bytes[opcodeAt] ?? 0);
  if (lengthBytes) {
    const start = opcodeAt + 1 + lengthBytes;
    const end = start + bytes.readUIntLE(opcodeAt + 1, lengthBytes);
    // What may follow is a note to remember the string, and the full stop that ends a pickle.
    if (/^(?:\x94|q\0)?\.$/.test(bytes.toString("latin1", end, end + 4)))
      return bytes.toString("utf8", start, end);
  }
  throw new Error("it is a pickle of more than JSON text, and pickles are never loaded");
}

function unpack(cell: string): string {
  try {
    const bytes = inflateSync(Buffer.from(cell, "base64"), { maxOutputLength: MAX_UNPACKED_MB * 2 ** 20 });
    return bytes[0] === PROTOCOL ? pickledString(bytes) : bytes.toString();
  } catch (error) {
    throw new InputError(
      `the packed tests can't be read: ${messageOf(error)}. Store them as JSON, of up to ${MAX_UNPACKED_MB} MB.`,
    );
  }
}

/** As `parseLiteral`, but in JSON an integer beyond 2^53 keeps its digits, as a BigInt. */
export function exactLiteral(text: string): unknown {
  if (!/(?:^|[:,[])\s*-?\d{16}/.test(text)) return parseLiteral(text);
  const parseNumber = (digits: string): number | bigint =>
    /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);
  try {
    return parse(text, null, parseNumber);
  } catch {
    return parseLiteral(text);
  }
}

/** The list or record that the cell holds, or else its text. */
export function openCell(cell: unknown): unknown {
  const text = isPacked(cell) ? unpack(cell) : cell;
  return typeof text === "string" && /^\s*[[{]/.test(text) ? (exactLiteral(text) ?? text) : text;
}
