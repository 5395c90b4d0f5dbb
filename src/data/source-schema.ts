// The ways to name data in a config, and how each comes down to a file, a hub data set, a task or rows.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { isRepoId } from "../hub/repo.js";
import { dataExtension } from "./formats/file.js";
import { taskNames } from "./tasks/registry.js";

const name = z.string().min(1);
const count = z.int().min(1);

export const columnsSchema = z.record(name, name);

const common = { columns: columnsSchema.optional(), limit: count.optional() };
const ofFiles = {
  config: name.optional(),
  split: name.optional(),
  /** Only these columns, and those that `columns` names, are kept in memory. */
  keepColumns: z.array(name).min(1).optional(),
};
const oneOrMore = <Item extends z.ZodType>(item: Item): z.ZodUnion<[Item, z.ZodArray<Item>]> =>
  z.union([item, z.array(item).min(1)]);

export const objectSchemas = {
  file: z.strictObject({ file: name, ...ofFiles, ...common }),
  hub: z.strictObject({
    hub: name.refine(isRepoId, "expected a hub id such as openai/gsm8k"),
    revision: name.optional(),
    /** Paths in the repository, in place of `config` and `split`. They may hold `*`. */
    files: oneOrMore(name).optional(),
    ...ofFiles,
    ...common,
  }),
  task: z.strictObject({
    task: z.enum(taskNames),
    /** For `instructions`: prompts and completions to put constraints on. `columns` is then about this file. */
    file: name.optional(),
    level: oneOrMore(count).optional(),
    max: z.int().min(3).max(1e6).optional(),
    templates: oneOrMore(name).optional(),
    heldOutTemplates: oneOrMore(name).optional(),
    split: z.enum(["train", "test"]).optional(),
    seed: z.int().optional(),
    ...common,
    limit: count.max(1e6).optional(),
  }),
};

type Kind = keyof typeof objectSchemas;
export type SourceObject = z.output<(typeof objectSchemas)[Kind]>;
export type FileSource = z.output<typeof objectSchemas.file>;
export type HubSource = z.output<typeof objectSchemas.hub>;
export type TaskSource = z.output<typeof objectSchemas.task>;

/** A path, a hub data set, `task:NAME`, the rows themselves, or one of the first three with options. */
export type DataSource = string | readonly object[] | SourceObject;

function kindOf(value: unknown): Kind | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  return (["task", "hub", "file"] as const).find((kind) => kind in value);
}

export function isSource(value: unknown): value is DataSource {
  return typeof value === "string" || Array.isArray(value) || kindOf(value) !== undefined;
}

/** The key that is there picks the schema, so that a fault is reported against the form that the user meant. */
export const dataSourceSchema = z.custom<DataSource>().superRefine((value, context) => {
  const kind = kindOf(value);
  if (kind) {
    const issues = objectSchemas[kind].safeParse(value).error?.issues ?? [];
    for (const { message, path } of issues) context.addIssue({ code: "custom", message, path });
  } else if (!isSource(value) || value === "") {
    context.addIssue(
      "expected a file, a hub data set, task:NAME, a list of rows, or an object with file, hub or task",
    );
  }
});

const inlineNumbers = ["level", "max", "limit", "seed"];
const inlineLists = ["level", "templates", "heldOutTemplates", "files", "keepColumns"];

/** `level=1,2&max=12&columns.prompt=text` */
function inlineOptions(query: string): Record<string, unknown> {
  const options = new Map<string, unknown>();
  const columns = new Map<string, string>();
  for (const [written, text] of new URLSearchParams(query)) {
    const key = written.replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase());
    const read = (item: string): unknown =>
      inlineNumbers.includes(key) && /^-?\d+$/.test(item) ? Number(item) : item;
    if (written.startsWith("columns.")) columns.set(written.slice("columns.".length), text);
    else options.set(key, inlineLists.includes(key) ? text.split(",").map(read) : read(text));
  }
  if (columns.size > 0) options.set("columns", Object.fromEntries(columns));
  return Object.fromEntries(options);
}

function localPath(path: string, baseDir: string): string {
  return path === "-"
    ? path
    : resolve(
        baseDir,
        path.replace(/^~(?=\/)/, () => homedir()),
      );
}

/** What a text names. `owner/name` is a hub data set unless it looks like a path from `baseDir`. */
function classifySource(text: string, baseDir: string): { kind: Kind; target: string; query: string } {
  const prefix =
    /^(task:|hub:|hf:\/\/datasets\/|hf:|https:\/\/huggingface\.co\/datasets\/)/.exec(text)?.[0] ?? "";
  if (!prefix && existsSync(localPath(text, baseDir))) return { kind: "file", target: text, query: "" };
  const [target = "", ...rest] = text.slice(prefix.length).split("?");
  const query = rest.join("&");
  if (prefix === "task:") return { kind: "task", target, query };
  if (prefix) {
    const [, id = target, file] = /^([^/]+\/[^/]+)\/(.+)/.exec(target) ?? [];
    return { kind: "hub", target: id, query: file ? `files=${encodeURIComponent(file)}&${query}` : query };
  }
  if (/^\w+:\/\//.test(text))
    throw new InputError("data: an address can't be read. Download the file, and give its path.");
  const [owner = "", repository] = target.split("/");
  const isHub =
    repository && isRepoId(target) && !dataExtension.test(target) && !existsSync(resolve(baseDir, owner));
  return { kind: isHub ? "hub" : "file", target, query };
}

export function parseSource(source: DataSource): SourceObject | readonly object[] {
  if (typeof source !== "string")
    return parseInput(dataSourceSchema, source, "data") as Exclude<DataSource, string>;
  const { kind, target, query } = classifySource(source, ".");
  const value = kind === "file" && target.startsWith("~/") ? localPath(target, ".") : target;
  return parseInput(objectSchemas[kind], { ...inlineOptions(query), [kind]: value }, source);
}

/** Makes a source's path absolute, so that it means the same from any working folder. */
export function resolveSourcePaths(source: DataSource, baseDir: string): DataSource {
  if (typeof source !== "string")
    return "file" in source && source.file ? { ...source, file: localPath(source.file, baseDir) } : source;
  const { kind, target, query } = classifySource(source, baseDir);
  return kind === "file" ? localPath(target, baseDir) + (query && `?${query}`) : source;
}
