// Picks a file's reader.

import { resolve } from "node:path";
import { at } from "../../base/arrays.js";
import { codeOf, InputError, messageOf } from "../../base/errors.js";
import { readJsonRows } from "./json.js";
import type { OpenFile } from "./text.js";
import { decodeText, openBytes } from "./text.js";
import type { Entries, FileOptions, KnownColumns } from "./types.js";

interface Format {
  extensions: string[];
  /** Whether a file is in this format, by its name and by its first bytes read as Latin-1 without NULs or a mark. */
  recognises(path: string, start: string): boolean;
  read(path: string, file: OpenFile, known: KnownColumns, options: FileOptions): Entries | Promise<Entries>;
}

/** The first that recognises a file reads it. A reader with a large library is loaded only when it is needed. */
const formats: Format[] = [
  {
    extensions: ["parquet"],
    recognises: (_, start) => start.startsWith("PAR1"),
    read: async (path, file, _, { keeps }) =>
      (await import("./parquet.js")).readParquetRows(path, file, keeps),
  },
  {
    extensions: ["json", "jsonl", "ndjson", "jsonlines"],
    recognises: (path, start) =>
      /\.(jsonl?|ndjson|jsonlines)(\.gz)?$/i.test(path) || /^\s*(\[\s*)?\{\s*["}]/.test(start),
    read: (path, { bytes }, known, options) => readJsonRows(path, decodeText(path, bytes), known, options),
  },
  {
    extensions: ["csv", "tsv"],
    recognises: () => true,
    read: async (path, { bytes }, known, { notes }) =>
      (await import("./table.js")).readTableRows(path, decodeText(path, bytes), known, notes),
  },
];

export const dataExtension = new RegExp(
  `\\.(${formats.flatMap(({ extensions }) => extensions).join("|")})(\\.gz)?$`,
  "i",
);

/** By their first bytes, in hexadecimal. */
const unsupported: [RegExp, string][] = [
  [/^(504b0304|d0cf11e0)/, "is a spreadsheet or a zip archive. Save it as CSV, or unpack it"],
  [/^(28b52ffd|fd377a58|425a683.314159)/, "is compressed with zstd, xz or bzip2. Unpack it, or use gzip"],
  [/^(4152524f5731|ffffffff)/, "is an Arrow file. Save it as Parquet or JSON Lines"],
];

async function* readByContent(path: string, known: KnownColumns, options: FileOptions): Entries {
  const file = await openBytes(path);
  try {
    const refusal = unsupported.find(([signature]) => signature.test(file.start.toString("hex", 0, 8)));
    if (refusal) throw new InputError(`${path} ${refusal[1]}.`);
    const start = file.start
      .toString("latin1", 0, 1024)
      .replaceAll("\0", "")
      .replace(/^[\xbb\xbf\xef\xfe\xff]+/, "");
    if (start.startsWith("version https://git-lfs"))
      throw new InputError(`${path} is a Git LFS pointer, not the data. Run git lfs pull.`);
    yield* await at(
      formats.filter((format) => format.recognises(path, start)),
      0,
    ).read(path, file, known, options);
  } finally {
    file.close();
  }
}

function explain(path: string, error: unknown): unknown {
  const code = codeOf(error) ?? "";
  if (code === "ENOENT") return new InputError(`${path}: no such file (looked for ${resolve(path)}).`);
  if (code.startsWith("Z_")) {
    return new InputError(`${path}: the gzip data is damaged or cut short (${messageOf(error)}).`);
  }
  return /^E[A-Z]+$/.test(code) ? new InputError(`${path} can't be read (${code}).`) : error;
}

const unheard: FileOptions = { notes: { warn() {}, skip() {} } };

export async function* readEntries(path: string, known: KnownColumns, options = unheard): Entries {
  try {
    yield* readByContent(path, known, options);
  } catch (error) {
    throw explain(path, error);
  }
}
