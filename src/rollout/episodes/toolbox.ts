// Tools as the model is told of them, and one call of a tool, from its arguments to the text that goes back.

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { Ajv, ValidateFunction } from "ajv";
import { z } from "zod";
import { InputError, messageOf } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import { isRecord } from "../../base/objects.js";
import type { Tool, ToolSet } from "../../config/agent-types.js";
import type { ToolCall, ToolDefinition } from "../../data/transcript.js";
import { untilAborted, withTimeLimit } from "./clock.js";
import { isFault, type LiveEpisode } from "./live-episode.js";

type Arguments = Record<string, unknown>;

/** A built-in tool that may have to queue, and so starts its own time limit. */
export type OwnTool = Tool & { timesItself?: true };

interface ReadyTool {
  tool: OwnTool;
  definition: ToolDefinition;
  /** The arguments as the tool takes them. Throws if they don't fit its schema. */
  parse(args: Arguments): unknown;
}

/** What the AI SDK's `jsonSchema(...)` and `zodSchema(...)` make. */
interface SdkSchema {
  jsonSchema: unknown;
  validate?(value: unknown): Promise<{ success: true; value: unknown } | { success: false; error: unknown }>;
}

let ajv: Promise<Ajv> | undefined;
/** An environment makes its tools anew for each episode, and compiling takes milliseconds. */
const validators = new Map<string, ValidateFunction>();

async function jsonParser(schema: Arguments): Promise<ReadyTool["parse"]> {
  ajv ??= import("ajv").then(
    ({ Ajv }) => new Ajv({ strict: false, logger: false, addUsedSchema: false, validateSchema: false }),
  );
  const compiler = await ajv;
  const text = JSON.stringify(schema);
  if (validators.size >= 1000) validators.clear();
  const validate = validators.get(text) ?? compiler.compile(schema);
  validators.set(text, validate);
  compiler.removeSchema(schema);
  return (args) => {
    if (validate(args)) return args;
    throw new Error(compiler.errorsText(validate.errors, { dataVar: "arguments" }));
  };
}

function standardParser(schema: StandardSchemaV1): ReadyTool["parse"] {
  return async (args) => {
    const result = await schema["~standard"].validate(args);
    if (!result.issues) return result.value;
    const lines = result.issues.map(({ path = [], message }) => {
      const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
      return `${["arguments", ...keys].join("/")}: ${message}`;
    });
    throw new Error(lines.join("; "));
  };
}

function describeStandard(schema: StandardSchemaV1): unknown {
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1["~standard"]>;
  if (jsonSchema) return jsonSchema.input({ target: "draft-07" });
  if ("_zod" in schema) return z.toJSONSchema(schema as z.ZodType, { target: "draft-7", io: "input" });
  throw new Error(
    "it can't be written as JSON Schema. Give a JSON Schema, or wrap it in the AI SDK's zodSchema()",
  );
}

async function readSchema(given: unknown): Promise<{ parameters: Arguments; parse: ReadyTool["parse"] }> {
  // What zod's toJSONSchema returns has both marks.
  const has = (key: string): boolean => Object(given) === given && key in (given as object);
  const standard = has("~standard") && !has("$schema") ? (given as StandardSchemaV1) : undefined;
  const sdk =
    !standard && isRecord(given) && "jsonSchema" in given ? (given as unknown as SdkSchema) : undefined;
  const parameters = standard ? describeStandard(standard) : await (sdk?.jsonSchema ?? given);
  if (!isRecord(parameters)) throw new Error("expected a JSON Schema or a Standard Schema");
  if (standard) return { parameters, parse: standardParser(standard) };
  if (!sdk?.validate) return { parameters, parse: await jsonParser(parameters) };
  const parse = async (args: Arguments): Promise<unknown> => {
    const result = await sdk.validate?.(args);
    if (result?.success) return result.value;
    throw result?.error;
  };
  return { parameters, parse };
}

async function prepare(name: string, tool: Tool): Promise<ReadyTool> {
  if (typeof tool?.execute !== "function")
    throw new InputError(`tools.${name}: a tool needs a function named execute`);
  if (tool.inputSchema === undefined && "parameters" in tool)
    throw new InputError(`tools.${name}: give its arguments' schema as inputSchema, and not as parameters`);
  const { parameters, parse } = await readSchema(
    tool.inputSchema ?? { type: "object", properties: {} },
  ).catch((error) => {
    throw new InputError(`tools.${name}.inputSchema: ${messageOf(error)}`);
  });
  const { description } = tool;
  return {
    tool,
    parse,
    definition: { type: "function", function: { name, ...(description && { description }), parameters } },
  };
}

/** A tool that streams gives its result last. */
async function finalValue(output: unknown): Promise<unknown> {
  if (!(Object(output) === output && Symbol.asyncIterator in (output as object))) return output;
  let last: unknown;
  for await (const value of output as AsyncIterable<unknown>) last = value;
  return last;
}

/** Keeps the start of a long result, and says how much is missing. */
export function cutResult(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const kept = text.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
  return `${kept}\n[cut: ${text.length - kept.length} more characters]`;
}

export class Toolbox {
  readonly definitions: ToolDefinition[];
  readonly #tools: Map<string, ReadyTool>;

  private constructor(tools: ReadyTool[]) {
    this.definitions = tools.map(({ definition }) => definition);
    this.#tools = new Map(tools.map((tool) => [tool.definition.function.name, tool]));
  }

  static async of(tools: ToolSet): Promise<Toolbox> {
    return new Toolbox(
      await Promise.all(Object.entries(tools).map(([name, tool]) => prepare(name, tool as Tool))),
    );
  }

  /** The text that the model is shown, whether the call worked or not. Throws only if the episode must end. */
  async call(call: ToolCall, episode: LiveEpisode): Promise<string> {
    const { name } = call.function;
    const ready = this.#tools.get(name);
    let text: string;
    try {
      if (!ready)
        throw new Error(`there is no such tool. The tools are: ${[...this.#tools.keys()].join(", ")}`);
      const value = await this.#execute(ready, call, episode);
      text = typeof value === "string" ? value : (toJson(value) ?? "");
    } catch (error) {
      episode.signal.throwIfAborted();
      if (isFault(error)) throw error;
      if (ready) episode.failedTools++;
      text = `Error in ${name}: ${messageOf(error)}`;
    }
    return cutResult(text, episode.limits.maxToolResult);
  }

  #execute({ tool, parse }: ReadyTool, call: ToolCall, episode: LiveEpisode): Promise<unknown> {
    const run = async (signal: AbortSignal): Promise<unknown> => {
      const args = (await parse(JSON.parse(call.function.arguments))) as Arguments;
      // The last three are what the AI SDK's tools expect.
      const context = { row: episode.row, signal, abortSignal: signal, toolCallId: call.id, messages: [] };
      return finalValue(await tool.execute?.(args, context));
    };
    if (tool.timesItself) return untilAborted(run(episode.signal), episode.signal);
    return withTimeLimit(episode.limits.toolTimeout, episode.signal, run);
  }
}
