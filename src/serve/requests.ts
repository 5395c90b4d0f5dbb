// The bodies that the server accepts. A parameter that would change the answer is either honoured or refused.
import { z } from "zod";
import { messageOf, parseInput } from "../base/errors.js";
import { isRecord, pick } from "../base/objects.js";
import { conversationShape } from "../text/openai-wire.js";
import { maxChoices, selection } from "./config.js";
import { ApiError } from "./errors.js";

const unsupported = "is not supported by this server";

/** Clients send some parameters at their defaults whether or not the user set them. */
function only<const Value extends string | number | boolean>(
  value: Value,
): z.ZodOptional<z.ZodLiteral<Value>> {
  return z.literal(value, `${unsupported}, except as ${JSON.stringify(value)}`).optional();
}

const penalty = z.number().min(-2).max(2).optional();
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
  frequency_penalty: penalty,
  presence_penalty: penalty,
  repetition_penalty: z.number().min(0.01).max(100).optional(),
  logit_bias: z.record(z.string().regex(/^\d{1,9}$/), z.number().min(-100).max(100)).optional(),
  min_p: only(0),
};

/** These are about accounts, storage, caches and speed. None can change an answer, so they are dropped unread. */
const harmlessKeys = [
  ...["user", "safety_identifier", "metadata", "store", "service_tier", "prediction"],
  ...["prompt_cache_key", "prompt_cache_retention", "cache_prompt", "cache_salt", "request_id", "priority"],
];

const vllmShape = {
  return_token_ids: z.boolean().optional(),
  stop_token_ids: tokenIds.max(256).optional(),
  ignore_eos: z.boolean().optional(),
  skip_special_tokens: only(false),
  include_stop_str_in_output: only(false),
};

export const chatRequest = z.strictObject({
  ...samplingShape,
  ...conversationShape,
  max_completion_tokens: z.int().min(1).optional(),
  logprobs: z.boolean().default(false),
  top_logprobs: alternatives.optional(),
  chat_template_kwargs: z.record(z.string(), z.json()).optional(),
  reasoning_effort: z.string().max(32).optional(),
  verbosity: only("medium"),
  modalities: z.array(z.literal("text", `${unsupported}, except as text`)).optional(),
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
  const given = pick(body, (key, value) => value !== null && !harmlessKeys.includes(key));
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
