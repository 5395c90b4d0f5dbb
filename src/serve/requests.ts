// The bodies that the server accepts. A parameter that would change the answer is either honoured or refused.
import { z } from "zod";
import { messageOf, parseInput } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { maxChoices, selection } from "./config.js";
import { ApiError } from "./errors.js";

const unsupported = "is not supported by this server";

/** Clients send some parameters at their defaults whether or not the user set them. */
function only<const Value extends string | number | boolean>(
  value: Value,
): z.ZodOptional<z.ZodLiteral<Value>> {
  return z.literal(value, `${unsupported}, except as ${JSON.stringify(value)}`).optional();
}

const noItems = z.array(z.unknown()).max(0, unsupported).optional();
const stopString = z.string().max(256);
const tokenIds = z.array(z.int().min(0));
const alternatives = z.int().min(0).max(20);

const samplingShape = {
  model: z.string().optional(),
  max_tokens: z.int().min(1).optional(),
  temperature: z.number().min(0).max(100).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(-1).optional(),
  n: z.int().min(1).max(maxChoices).default(1),
  stop: z.union([stopString, z.array(stopString).max(16)]).optional(),
  seed: z.number().refine(Number.isInteger, "expected an integer").optional(),
  stream: z.boolean().default(false),
  stream_options: z.object({ include_usage: z.boolean().optional() }).optional(),
  best_of: z.int().min(1).max(maxChoices).optional(),
  select: selection.optional(),
  /** Columns for the prompt template and the rewards. */
  row: z.record(z.string(), z.unknown()).optional(),
  user: z.string().optional(),
  frequency_penalty: only(0),
  presence_penalty: only(0),
  repetition_penalty: only(1),
  min_p: only(0),
  logit_bias: z.strictObject({}, unsupported).optional(),
};

const vllmShape = {
  return_token_ids: z.boolean().optional(),
  stop_token_ids: tokenIds.max(256).optional(),
  ignore_eos: z.boolean().optional(),
  skip_special_tokens: only(false),
  include_stop_str_in_output: only(false),
};

const textPart = z.object({ type: z.literal("text", "only text parts are supported"), text: z.string() });
const message = z.object({
  role: z
    .enum(["system", "developer", "user", "assistant"], "expected system, developer, user or assistant")
    .transform((role) => (role === "developer" ? "system" : role)),
  content: z.union(
    [z.string(), z.array(textPart).transform((parts) => parts.map(({ text }) => text).join("\n"))],
    "expected text",
  ),
  tool_calls: noItems.nullable(),
});

export const chatRequest = z.strictObject({
  ...samplingShape,
  messages: z.array(message).min(1).max(2048),
  max_completion_tokens: z.int().min(1).optional(),
  logprobs: z.boolean().default(false),
  top_logprobs: alternatives.optional(),
  chat_template_kwargs: z.record(z.string(), z.json()).optional(),
  response_format: z.object({ type: only("text") }).optional(),
  tools: noItems,
  tool_choice: z.enum(["none", "auto"], unsupported).optional(),
  parallel_tool_calls: z.boolean().optional(),
  store: only(false),
  metadata: z.unknown().optional(),
});

export const completionRequest = z.strictObject({
  ...samplingShape,
  ...vllmShape,
  prompt: z.union(
    [z.string(), tokenIds.min(1), z.array(z.string()).min(1), z.array(tokenIds.min(1)).min(1)],
    "expected text, token ids, or a list of either",
  ),
  logprobs: alternatives.optional(),
  raw: z.boolean().optional(),
  echo: only(false),
  suffix: only(""),
});

export const vllmKeys = Object.keys(vllmShape);

export type SamplingRequest = z.output<z.ZodObject<typeof samplingShape>>;
export type ChatRequest = z.output<typeof chatRequest>;
export type CompletionRequest = z.output<typeof completionRequest>;

/** As in OpenAI's API, null means the default. */
export function parseBody<Schema extends z.ZodObject>(schema: Schema, text: string): z.output<Schema> {
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch (error) {
    throw new ApiError(400, `the body is not JSON: ${messageOf(error)}`);
  }
  if (!isRecord(body)) throw new ApiError(400, "the body must be a JSON object");
  const given = Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
  const unknown = Object.keys(given)
    .find((key) => !Object.hasOwn(schema.shape, key))
    ?.slice(0, 100);
  if (unknown)
    throw new ApiError(400, `${unknown} ${unsupported}`, { code: "unsupported_parameter", param: unknown });
  try {
    return parseInput(schema, given, "bad request");
  } catch (error) {
    const message = messageOf(error).slice(0, 1000);
    throw new ApiError(400, message, { param: /^bad request: (\w+)/.exec(message)?.[1] });
  }
}
