// A data set of several files, on the hub or in a folder: which of them make up a config's split. It follows
// the hub's conventions: the README's `configs` if it has them, and otherwise the names of the files.

import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { at, groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { globPattern } from "../base/regexp.js";
import { openRepo, type RepoOptions } from "../hub/repo.js";
import { dataExtension } from "./formats/file.js";
import type { Notes } from "./formats/types.js";
import type { FileSource, HubSource } from "./source-schema.js";
import type { Part } from "./types.js";

export interface DataFile {
  /** As messages name it. */
  name: string;
  path: string;
  /** The split to look for inside the file. */
  split?: string;
}

interface Shard {
  file: string;
  config: string;
  split: string;
}

const patterns = z.union([z.string(), z.array(z.string())]);
const cardSchema = z.object({
  configs: z.array(
    z.object({
      config_name: z.coerce.string(),
      default: z.boolean().optional(),
      data_dir: z.string().optional(),
      data_files: z
        .union([patterns, z.array(z.object({ split: z.coerce.string(), path: patterns }))])
        .optional(),
    }),
  ),
});
type CardConfig = z.output<typeof cardSchema>["configs"][number];

const splitWords = {
  train: "train|training",
  validation: "validation|valid|dev|val",
  test: "test|testing|eval|evaluation",
};
const notData = /(^|\/)(\.|(config|dataset_infos?|dataset_dict|state|package(-lock)?|tsconfig)\.json$)/;

function matching(files: readonly string[], globs: string | string[]): string[] {
  const expressions = [globs].flat().map((glob) => new RegExp(`^${globPattern(glob.replace(/^\.\//, ""))}$`));
  return files.filter((file) => expressions.some((expression) => expression.test(file)));
}

function splitNamedBy(path: string): string | undefined {
  const sharded = /(?:^|\/)([^/]+)-\d{5}-of-\d{5}[^/]*$/.exec(path)?.[1];
  const hasWord = ([, words]: [string, string]): boolean =>
    new RegExp(`(^|[^a-z])(${words})([^a-z]|$)`, "i").test(path);
  return sharded ?? Object.entries(splitWords).find(hasWord)?.[0];
}

function shardsByName(files: readonly string[]): Shard[] {
  // Beside files that name a split, the others are notes or samples.
  const named = files.filter(splitNamedBy);
  return (named.length > 0 ? named : files).map((file) => {
    const folders = dirname(file).split("/");
    const config = folders
      .filter((folder) => ![".", "data"].includes(folder) && !splitNamedBy(folder))
      .join("/");
    return { file, config: config || "default", split: splitNamedBy(file) ?? "train" };
  });
}

function shardsOfConfig(files: readonly string[], entry: CardConfig): Shard[] {
  const { config_name: config, data_files: listed } = entry;
  const folder = entry.data_dir ? `${entry.data_dir.replace(/\/$/, "")}/` : "";
  const inside = files.filter((file) => file.startsWith(folder)).map((file) => file.slice(folder.length));
  const shards =
    listed === undefined
      ? shardsByName(inside)
      : [listed].flat().flatMap((item) => {
          const { split, path } = typeof item === "string" ? { split: "train", path: item } : item;
          return matching(inside, path).map((file) => ({ file, split }));
        });
  return shards.map(({ file, split }) => ({ file: folder + file, config, split }));
}

/** The shards with the wanted `key`, or else with its only value, or else with the first usual one there is. */
function narrow(
  name: string,
  shards: Shard[],
  key: "config" | "split",
  wanted: string | undefined,
  usual: string[],
): Shard[] {
  const groups = groupBy(shards, (shard) => shard[key]);
  const values = [...groups.keys()];
  const choice = wanted ?? (values.length === 1 ? values[0] : usual.find((value) => groups.has(value)));
  const chosen = groups.get(choice ?? "");
  if (chosen) return chosen;
  const fault = wanted === undefined ? `needs a ${key}` : `has no ${key} "${wanted}"`;
  throw new InputError(
    `${name} ${fault}. It has ${values.join(", ")}. Name one, as in ${name}?${key}=${values[0]}`,
  );
}

function chooseFiles(
  name: string,
  all: string[],
  card: unknown,
  wanted: { config?: string; split?: string; part: Part },
  notes: Notes,
): string[] {
  const files = all.filter((file) => dataExtension.test(file) && !notData.test(file)).sort();
  const configs = cardSchema.safeParse(card).data?.configs ?? [];
  const listed = configs.flatMap((entry) => shardsOfConfig(files, entry));
  const shards = listed.length > 0 ? listed : shardsByName(files);
  if (shards.length === 0) throw new InputError(`${name} holds no JSON, CSV, TSV or Parquet files.`);
  const usualConfigs = [
    ...configs.filter((entry) => entry.default).map((entry) => entry.config_name),
    "default",
    "main",
  ];
  const ofConfig = narrow(name, shards, "config", wanted.config, usualConfigs);
  const chosen = narrow(
    name,
    ofConfig,
    "split",
    wanted.split,
    wanted.part === "test" ? ["test", "validation"] : ["train"],
  );
  // A split that is there in two formats is the same rows twice.
  const formats = [...groupBy(chosen, ({ file }) => dataExtension.exec(file)?.[0].toLowerCase()).values()];
  formats.sort((a, b) => b.length - a.length);
  const read = at(formats, 0).map(({ file }) => file);
  const inSplits = new Set(shards.map(({ file }) => file));
  const unread = [
    ...formats.slice(1).flatMap((copies) => copies.map(({ file }) => file)),
    ...(listed.length > 0 ? [] : files.filter((file) => !inSplits.has(file))),
  ];
  if (unread.length > 0) {
    const some = (names: string[]): string =>
      names.slice(0, 3).join(", ") + (names.length > 3 ? ", ..." : "");
    notes.warn("unread files", `${name}: the rows are those of ${some(read)}, without ${some(unread)}.`);
  }
  return read;
}

function readCard(path: string | undefined): unknown {
  if (path === undefined || !existsSync(path)) return undefined;
  try {
    return parseYaml(/^\uFEFF?---\r?\n(.*?)\n---/s.exec(readFileSync(path, "utf8"))?.[1] ?? "");
  } catch {
    return undefined;
  }
}

/** The file itself, or the files of a folder's split. */
export function localFiles(source: FileSource, part: Part, notes: Notes): DataFile[] {
  const { file: path } = source;
  if (!existsSync(path) || !statSync(path).isDirectory()) {
    const asked = source.config ?? (/\.json(\.gz)?$/i.test(path) ? undefined : source.split);
    if (existsSync(path) && asked !== undefined) {
      throw new InputError(`${path} is one file. Only a folder or a hub data set has a split or a config.`);
    }
    return [{ name: path, path, split: source.split }];
  }
  const all = readdirSync(path, { recursive: true, encoding: "utf8" });
  const files = chooseFiles(path, all, readCard(join(path, "README.md")), { ...source, part }, notes);
  return files.map((file) => ({ name: join(path, file), path: join(path, file) }));
}

export type HubOptions = Pick<RepoOptions, "onProgress" | "onWait" | "signal">;

/** Each file is downloaded when it is reached, so a `limit` spares the later ones. */
export async function* hubFiles(
  source: HubSource,
  part: Part,
  notes: Notes,
  options: HubOptions,
): AsyncGenerator<DataFile> {
  const { hub: id, revision } = source;
  const { onProgress, onWait, signal } = options;
  const repo = await openRepo({ id, type: "dataset", revision, onProgress, onWait, signal });
  let files = [source.files ?? []].flat();
  if (files.length === 0) {
    const listing = await repo.listing();
    const card = listing.card ?? readCard(await repo.optionalFile("README.md"));
    files = chooseFiles(id, listing.files, card, { ...source, part }, notes);
  } else if (files.some((file) => file.includes("*"))) {
    const found = matching((await repo.listing()).files.sort(), files);
    if (found.length === 0) throw new InputError(`${id} has no file like ${files.join(" or ")}.`);
    files = found;
  }
  for (const file of files) yield { name: `${id}/${file}`, path: await repo.file(file) };
}
