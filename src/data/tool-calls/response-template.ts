// Calls as a model's own `response_template` describes them, in the notation of transformers' `parse_response`.

import { z } from "zod";
import { isRecord, mapValues } from "../../base/objects.js";
import { escapeRegExp } from "../../base/regexp.js";
import type { ToolDefinition } from "../transcript.js";
import { readCallList } from "./lfm2.js";
import { LiteralReader, pythonString } from "./literal-reader.js";
import { attempt, type Call, type CallSyntax, jsonCall, parseJson, type ReplyPart } from "./syntax.js";
import { typedArguments } from "./typed-arguments.js";

const literals = z.union([z.string(), z.array(z.string())]).optional();
const callField = z.object({
  open: literals,
  open_pattern: z.string().optional(),
  close: literals,
  close_pattern: z.string().optional(),
  content: z.enum(["json", "xml-inline", "kv-lines", "python-call-list"]),
  content_args: z
    .object({
      string_delims: z.array(z.tuple([z.string(), z.string()])).default([]),
      unquoted_keys: z.boolean().default(false),
      tag_pattern: z.string().default(""),
      line_sep: z.string().default("\n"),
      kv_sep: z.string().default(":"),
    })
    .prefault({}),
  transform: z.unknown().optional(),
  transform_each: z.boolean().default(false),
});
/** A reply whose text has an opening of its own, as in Harmony's channels, is not of a kind that we read. */
const responseTemplate = z.object({
  fields: z.object({
    tool_calls: callField,
    content: z.object({ open: z.never().optional(), open_pattern: z.never().optional() }).optional(),
  }),
});

type CallField = z.output<typeof callField>;
type Scope = Record<string, unknown>;

function fromPython(pattern: string, flags = "s"): RegExp {
  return new RegExp(pattern.replaceAll("(?P<", "(?<").replace(/\(\?P=(\w+)\)/g, "\\k<$1>"), flags);
}

function anchor(literal: string | string[] | undefined, pattern: string | undefined): RegExp {
  return fromPython(pattern ?? ([literal ?? []].flat().map(escapeRegExp).join("|") || "$"));
}

function readJson(body: string, { string_delims, unquoted_keys }: CallField["content_args"]): unknown {
  if (string_delims.length === 0 && !unquoted_keys) return parseJson(body);
  const strings = string_delims.map((pair) => new RegExp(pair.map(escapeRegExp).join("(.*?)"), "sy"));
  const readString = (reader: LiteralReader): string | undefined =>
    strings.reduce<string | undefined>((found, string) => found ?? reader.take(string)?.[1], undefined) ??
    pythonString(reader);
  return new LiteralReader(body, readString).lastValue();
}

function readTexts(body: string, { content, content_args: options }: CallField): Record<string, string> {
  const line = `(?<key>.+?)${escapeRegExp(options.kv_sep)}\\s*(?<value>.*?)\\s*(?:${escapeRegExp(options.line_sep)}|$)`;
  const matches = body.matchAll(fromPython(content === "kv-lines" ? line : options.tag_pattern, "gs"));
  return Object.fromEntries(Array.from(matches, ({ groups }) => [groups?.key?.trim(), groups?.value ?? ""]));
}

/** Fills placeholders such as `{name}` and `{content.args}`. */
function transformed(shape: unknown, scope: Scope): unknown {
  if (isRecord(shape)) return mapValues(shape, (inner) => transformed(inner, scope));
  const path = typeof shape === "string" ? /^\{([\w.]+)\}$/.exec(shape)?.[1] : undefined;
  if (path === undefined) return shape;
  return path.split(".").reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), scope);
}

function callIn(value: unknown): Call {
  return jsonCall(isRecord(value) && isRecord(value.function) ? value.function : value);
}

function read(
  field: CallField,
  body: string,
  captures: Scope,
  tools: readonly ToolDefinition[],
): ReplyPart[] {
  const { content: kind, transform = "{content}" } = field;
  if (kind === "python-call-list") return readCallList(body);
  if (kind !== "json") {
    const texts = readTexts(body, field);
    const { name } = callIn(transformed(transform, { ...captures, content: texts }));
    return [{ name, arguments: typedArguments(name, texts, tools) }];
  }
  const content = readJson(body, field.content_args);
  const scopeOf = (item: unknown): Scope =>
    field.transform_each && isRecord(item) ? item : { content: item };
  return [content].flat().map((item) => callIn(transformed(transform, { ...captures, ...scopeOf(item) })));
}

function syntaxOf(field: CallField): CallSyntax {
  const [open, close] = [anchor(field.open, field.open_pattern), anchor(field.close, field.close_pattern)];
  return {
    name: "response-template",
    // Where a pattern might begin can't be told, so no text is streamed before the end.
    openers: [""],
    split(text, tools) {
      const parts: ReplyPart[] = [];
      let rest = text.trimStart();
      for (let opening = open.exec(rest); opening?.[0]; opening = open.exec(rest)) {
        const inside = rest.slice(opening.index + opening[0].length);
        const closing = close.exec(inside);
        const length = closing ? closing.index + closing[0].length : inside.length;
        const captures = { ...opening.groups, ...closing?.groups };
        const found = attempt(opening[0] + inside.slice(0, length), () => {
          if (!closing) throw new Error("it is not closed");
          return read(field, inside.slice(0, closing.index), captures, tools);
        });
        parts.push(rest.slice(0, opening.index), ...found);
        rest = inside.slice(length);
      }
      return [...parts, rest.trimEnd()];
    },
  };
}

/** Undefined if there is no such template, or it describes no calls that we can read. */
export function responseTemplateSyntax(template: unknown): CallSyntax | undefined {
  try {
    return syntaxOf(responseTemplate.parse(template).fields.tool_calls);
  } catch {
    return undefined;
  }
}
