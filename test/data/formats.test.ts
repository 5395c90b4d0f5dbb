import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { InputError } from "../../src/base/errors.js";
import { packagePath } from "../../src/base/paths.js";
import { parseExactJson } from "../../src/data/formats/exact-json.js";
import { decodeText } from "../../src/data/formats/text.js";
import { placeOf, readRows, streamRows } from "../../src/data/source.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";

const clean = [
  { prompt: 'Say "hi", then\nstop; ok?', answer: "007" },
  { prompt: "Zoë’s price in €?", answer: "1/2" },
  { prompt: "Big?", answer: "123456789012345678901234567890" },
];
const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;
const table = (delimiter: string, header = ["prompt", "answer"]) =>
  [header, ...clean.map((row) => [quoted(row.prompt), row.answer])]
    .map((cells) => `${cells.join(delimiter)}\n`)
    .join("");
const [csv, jsonl] = [table(","), jsonLines(clean)];
const utf16 = (text: string) => Buffer.from(text, "utf16le");
const windows1252 = (text: string) => Buffer.from(text.replace("’", "\x92").replace("€", "\x80"), "latin1");
const parquet = (codec: string) => readFileSync(packagePath(`test/fixtures/data/${codec}.parquet`));

describe("gives the rows of a clean file", () => {
  const encodings = (text: string) => ({
    plain: text,
    "byte-order mark": `\uFEFF${text}`,
    CRLF: text.replaceAll("\n", "\r\n"),
    CR: text.replaceAll("\n", "\r"),
    "UTF-16": utf16(`\uFEFF${text}`),
    "UTF-16 without a mark": utf16(text),
    "UTF-16 big-endian": utf16(`\uFEFF${text}`).swap16(),
    "Windows-1252": windows1252(text),
    gzip: gzipSync(text),
    "no last line break": text.trimEnd(),
    "Markdown fence": `\`\`\`text\n${text}\`\`\`\n`,
  });
  const columns = { prompt: clean.map((row) => row.prompt), answer: clean.map((row) => row.answer) };
  const variants = {
    csv: {
      ...encodings(csv),
      semicolons: table(";"),
      tabs: table("\t"),
      "spaces after commas": table(", "),
      "sep= line": `sep=|\n${table("|")}`,
      "header case and spaces": table(",", [" Question ", "Ground Truth"]),
      "title and blank rows": `My problems, 2024\nExported:,today\n\n,\n${csv},\n \n\n`,
      "empty last columns": csv.replace(/(answer|007|2|0)\n/g, "$1,,\n"),
      "pandas index": `,${csv.replace(/\n"/g, '\n0,"')}`,
      "repeated header and total": `${csv}prompt,answer\nTotal,7.5\n`,
      "cell kept from Excel": csv.replace("007", '="007"'),
    },
    json: {
      ...encodings(jsonl),
      list: JSON.stringify(clean),
      "indented list": JSON.stringify(clean, null, 2),
      "indented objects": clean.map((row) => JSON.stringify(row, null, 2)).join("\n"),
      wrapped: JSON.stringify({ version: 1, data: clean }),
      "lists by column": JSON.stringify(columns),
      "pandas columns": JSON.stringify({ prompt: { ...columns.prompt }, answer: { ...columns.answer } }),
      "comments and blank lines": `// mine\n\n${jsonl}\n# end`,
      "bare long integer": jsonl.replace(/"(\d{30})"/, "$1"),
    },
  };
  for (const [extension, contents] of Object.entries(variants)) {
    test.each(Object.entries(contents))(`${extension}: %s`, async (_, content) => {
      expect(await readRows(dataFile(`data.${extension}`, content))).toMatchObject(clean);
    });
  }
  test.each([csv, jsonl])("with no extension to go by", async (content) => {
    expect(await readRows(dataFile("data", content))).toEqual(clean);
  });
});

test("tables keep stray quotes, one column, and lists written as JSON", async () => {
  const read = (text: string, options = {}) => readRows(dataFile("data.csv", text), options);
  expect(await read('prompt,answer\nA 5" pipe,"Go" he said\n')).toEqual([
    { prompt: 'A 5" pipe', answer: '"Go" he said' },
  ]);
  expect(await read("prompt\nOne, two; three?\n")).toEqual([{ prompt: "One, two; three?" }]);
  expect(await read('prompt,answer,numbers\nx,"[1, 2]","[3, 4]"\n')).toEqual([
    { prompt: "x", answer: "[1, 2]", numbers: [3, 4] },
  ]);
  expect(await read("Title\na;b\n1,5;test\n", { require: [] })).toEqual([{ a: "1,5", b: "test" }]);
});

test.each(["snappy", "zstd", "gzip"])("Parquet with %s becomes plain, exact JSON", async (codec) => {
  const file = dataFile("data.parquet", codec === "gzip" ? gzipSync(parquet(codec)) : parquet(codec));
  expect(await readRows(file)).toMatchObject([
    { answer: "007", count: 7, numbers: [1, 2], price: -0.05, share: 0.1, day: "2024-02-29T00:00:00.000Z" },
    { answer: "1/2", count: "4611686018427387905", numbers: [], price: "123456789012345678901234567890" },
    {
      prompt: [{ role: "user", content: "Three?" }],
      count: null,
      numbers: ["9007199254740993"],
      share: null,
    },
  ]);
});

test("a number becomes text only if a double would change it", () => {
  const text =
    '[9007199254740991, 9007199254740993, 0.30000000000000004, 0.10000000000000000001, 1e999, 1e-999, 1.50000000000000000, "a\\\\", "x, 12345678901234567890", NaN]';
  expect(parseExactJson(text)).toEqual([
    9007199254740991,
    "9007199254740993",
    0.30000000000000004,
    "0.10000000000000000001",
    "1e999",
    "1e-999",
    1.5,
    "a\\",
    "x, 12345678901234567890",
    null,
  ]);
});

test.each<[string, string | Buffer, RegExp]>([
  ["a.jsonl", `${jsonl}{"prompt": oops}\n`, /a.jsonl:4: the row is not valid JSON/],
  ["a.jsonl", `{"prompt": "x"\n${jsonl}`, /a.jsonl:1: the row is never closed/],
  ["a.jsonl", `${jsonl}{"prompt": "x}\n${jsonl}`, /a.jsonl:4: a string is not closed/],
  ["a.jsonl", `{"prompt": "x", "deep": ${"[".repeat(9999)}${"]".repeat(9999)}}`, /nested more than/],
  ["a.json", JSON.stringify(clean).slice(0, -1), /list of rows is never closed/],
  ["a.json", JSON.stringify([...clean, { prompt: " " }]), /a.json:1 \(row 4\): the prompt is empty/],
  ["a.json", JSON.stringify({ train: clean, test: clean }), /several lists of rows \(train, test\)/],
  ["a.jsonl", "\n", /has no rows/],
  ["a.csv", `${csv}one, two,3\n`, /a.csv:6: the header has 2 cells, but this row has 3/],
  ["a.csv", `${csv}\n"open,3\nnext,4\n`, /a.csv:7: a quote opens a cell/],
  ["a.csv", `${csv}"open,3\nsay "x" now,4\n`, /a.csv:6: a quote opens a cell/],
  ["a.csv", "prompt,answer,Answer\nx,1,2\n", /two columns are named/],
  ["a.csv", Buffer.concat([Buffer.from(csv), windows1252("café,1\n")]), /a.csv:6: the file mixes UTF-8/],
  ["a.csv", Buffer.from("prompt\n\xcf\xf0\xe8\xe2\xe5\xf2\n", "latin1"), /not UTF-8, UTF-16 or Windows-1252/],
  ["a.xlsx", "PK\x03\x04....", /Save it as CSV/],
  ["a.parquet", "version https://git-lfs.github.com/spec/v1\n", /Git LFS pointer/],
  ["a.parquet", parquet("zstd").subarray(0, 500), /can't be read as Parquet/],
  ["a.jsonl.gz", gzipSync(jsonl).subarray(0, 60), /gzip data is damaged/],
])("refuses with the cause: case %#", async (name, content, message) => {
  const error = await readRows(dataFile(name, content)).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});

test("rows know their line across many pieces of a file, and come before a later fault", async () => {
  const prompts = range(4000).map((index) => `${"é€😀".repeat(index % 9)}\n${index}`);
  const files = [
    [
      dataFile("a.csv", `Title\n\nprompt,answer\n${prompts.map((text) => `"${text}",1\r\n`).join("")}1,2,3`),
      8002,
    ],
    [dataFile("a.jsonl", `\n${jsonLines(prompts.map((prompt) => ({ prompt })))}{oops}`), 4001],
  ] as const;
  for (const [file, lastLine] of files) {
    const rows: { prompt: unknown }[] = [];
    const read = async () => {
      for await (const row of streamRows(file)) rows.push(row);
    };
    await expect(read()).rejects.toThrow(InputError);
    expect(rows.map(({ prompt }) => prompt)).toEqual(prompts);
    expect(placeOf(rows.at(-1) ?? {})).toBe(`${file}:${lastLine}`);
  }
});

describe("fuzzing", () => {
  const settings = { seed: 1, numRuns: 100 };
  const folder = scratch();
  const text = fc.string({ unit: fc.constantFrom(...'a7 ,;\t"\n\\{}[]é€😀'), maxLength: 12 });

  test("any rows survive JSON and CSV", async () => {
    const rows = fc.array(fc.record({ prompt: text.map((rest) => `q${rest}`), answer: text }), {
      minLength: 1,
    });
    const property = fc.asyncProperty(rows, fc.constantFrom(",", ";", "\t"), async (written, delimiter) => {
      const lines = [["prompt", "answer"], ...written.map((row) => [row.prompt, row.answer].map(quoted))];
      const cells = lines.map((line) => line.join(delimiter)).join("\n");
      expect(await readRows(dataFile("a.csv", cells, folder))).toEqual(written);
      expect(await readRows(dataFile("a.json", jsonLines(written), folder))).toEqual(written);
    });
    await fc.assert(property, settings);
  });

  test("text does not depend on where the pieces are cut", async () => {
    const property = fc.asyncProperty(
      text,
      fc.integer({ min: 1, max: 5 }),
      fc.boolean(),
      async (body, size, wide) => {
        const bytes = Buffer.from(`\uFEFF${body.replaceAll("\n", "\r\n")}`, wide ? "utf16le" : "utf8");
        async function* pieces() {
          for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
        }
        let decoded = "";
        for await (const piece of decodeText("a", pieces())) decoded += piece;
        expect(decoded).toBe(body);
      },
    );
    await fc.assert(property, settings);
  });

  test("exact JSON agrees with JSON.parse on what JavaScript writes, whole numbers past 2^53 apart", () => {
    const property = fc.property(fc.json(), (json) => {
      const exact = (_: string, value: unknown) =>
        typeof value === "number" && Math.abs(value) >= 2 ** 53 && Math.abs(value) < 1e21
          ? String(value)
          : value;
      expect(parseExactJson(json)).toEqual(JSON.parse(json, exact));
    });
    fc.assert(property, { ...settings, numRuns: 1000 });
  });

  test.each([
    ["a.csv", Buffer.from(csv)],
    ["a.jsonl", Buffer.from(jsonl)],
    ["a.csv", utf16(csv)],
    ["a.jsonl.gz", gzipSync(jsonl)],
  ])("a damaged %s gives rows or an InputError", async (name, original) => {
    const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\n,{}[]\\')));
    const edits = fc.array(fc.tuple(fc.nat(original.length - 1), byte), { maxLength: 6 });
    const property = fc.asyncProperty(edits, fc.nat(20), async (changes, cut) => {
      const bytes = Buffer.from(original);
      for (const [index, value] of changes) bytes[index] = value;
      const result = await readRows(dataFile(name, bytes.subarray(0, bytes.length - cut), folder)).catch(
        (error) => error,
      );
      if (!Array.isArray(result)) expect(result).toBeInstanceOf(InputError);
    });
    await fc.assert(property, settings);
  });
});

test.each([
  ["UTF-8", (text) => Buffer.from(text)],
  ["Windows-1252", windows1252],
])("%s is read rightly when its first accent comes after many pieces", async (_, encode) => {
  const plain = jsonLines(range(9000).map((index) => ({ prompt: `question ${index}` })));
  const rows = await readRows(dataFile("a.jsonl", encode(`${plain}{"prompt": "Janet’s café"}\n`)));
  expect(rows.at(-1).prompt).toBe("Janet’s café");
});
