// Reads values that are nearly JSON: Python's literals, and Gemma's. Nothing is ever evaluated.
import { LosslessNumber } from "lossless-json";

/** Reads a string if one comes next. */
type ReadString = (reader: LiteralReader) => string | undefined;

const constants: Record<string, unknown> = { true: true, false: false, null: null, none: null };
const maxDepth = 100;

export class LiteralReader {
  position = 0;
  readonly #text: string;
  readonly #readString: ReadString;
  #depth = 0;

  constructor(text: string, readString: ReadString) {
    this.#text = text;
    this.#readString = readString;
  }

  /** Skips whitespace, then takes what the sticky `pattern` matches. */
  take(pattern: RegExp): RegExpExecArray | null {
    while (/\s/.test(this.#text.charAt(this.position))) this.position++;
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.#text);
    this.position += match?.[0].length ?? 0;
    return match;
  }

  expect(pattern: RegExp, what: string): string {
    const match = this.take(pattern);
    if (match) return match[0];
    throw new Error(
      `expected ${what} before ${JSON.stringify(this.#text.slice(this.position).slice(0, 20))}`,
    );
  }

  /** Items with commas between them, up to and including `close`. */
  items<Item>(close: RegExp, readItem: () => Item): Item[] {
    if (++this.#depth > maxDepth) throw new Error(`it nests more than ${maxDepth} deep`);
    const items: Item[] = [];
    while (!this.take(close)) {
      if (items.length > 0) this.expect(/,/y, "a comma");
      if (items.length > 0 && this.take(close)) break;
      items.push(readItem());
    }
    this.#depth--;
    return items;
  }

  value(): unknown {
    const string = this.#readString(this);
    if (string !== undefined) return string;
    if (this.take(/\[/y)) return this.items(/\]/y, () => this.value());
    if (this.take(/\{/y)) return Object.fromEntries(this.items(/\}/y, () => this.#entry()));
    const constant = this.take(/(?:true|false|null|none)\b/iy);
    if (constant) return constants[constant[0].toLowerCase()];
    return new LosslessNumber(this.expect(/-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?/iy, "a value"));
  }

  /** The one value that the rest of the text holds. */
  lastValue(): unknown {
    const value = this.value();
    this.expect(/$/y, "nothing more");
    return value;
  }

  #entry(): [string, unknown] {
    const key = this.#readString(this) ?? this.expect(/[^:,{}[\]]+/y, "a key").trim();
    this.expect(/:/y, "a colon");
    return [key, this.value()];
  }
}

const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };

/** Some templates don't escape quotes, so a quote ends a string only where a string can end. */
export const pythonString: ReadString = (reader) =>
  reader
    .take(/(["'])((?:[^\\]|\\.)*?)\1(?=\s*(?:[,:)\]}]|$))/sy)?.[2]
    ?.replace(/\\(u[0-9a-fA-F]{4}|[nrtbf\\"'/])/g, (_, code: string) =>
      code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (escapes[code] ?? code),
    );

/** JSON is read too. */
export function readPythonValue(text: string): unknown {
  return new LiteralReader(text, pythonString).lastValue();
}
