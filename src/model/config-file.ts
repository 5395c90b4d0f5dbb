import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "lossless-json";

/**
 * Copies config.json for weights of another type, such as `float32`. Numbers keep their spelling, since
 * transformers refuses 30 where it wants 30.0.
 */
export function copyConfig(from: string, to: string, dtype: string): void {
  const text = readFileSync(join(from, "config.json"), "utf8").trim();
  const config = parse(text, null, { onDuplicateKey: ({ newValue }) => newValue }) as object;
  writeFileSync(join(to, "config.json"), `${stringify({ ...config, torch_dtype: dtype, dtype }, null, 2)}\n`);
}
