// OpenAI's chat API on the wire: the conversation in a request, and a reply whole or as server-sent events.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { ToolDefinition, TranscriptMessage } from "../data/transcript.js";
import type { ReplyDelta } from "./reply.js";

const textPart = z.object({ type: z.literal("text", "only text parts are supported"), text: z.string() });
const text = z.union(
  [z.string(), z.array(textPart).transform((parts) => parts.map((part) => part.text).join("\n"))],
  "expected text",
);
const functionType = z.literal("function", "only function tools are supported").default("function");
const toolName = z
  .string()
  .regex(/^[^\s<>"]{1,128}$/, "expected a name of up to 128 characters, with no spaces");
const jsonSchema = z.record(z.string(), z.unknown());

const toolCall = z.object({
  id: z.string(),
  type: functionType,
  function: z.object({ name: toolName, arguments: z.string() }),
});

const message = z
  .object({
    role: z.enum(
      ["system", "developer", "user", "assistant", "tool"],
      "expected system, developer, user, assistant or tool",
    ),
    content: text.nullish(),
    reasoning_content: z.string().nullish(),
    /** vLLM's and OpenRouter's name for `reasoning_content`. */
    reasoning: z.string().nullish(),
    tool_calls: z.array(toolCall).nullish(),
    tool_call_id: z.string().nullish(),
  })
  .refine(({ role, content }) => role === "assistant" || typeof content === "string", {
    path: ["content"],
    message: "expected text",
  })
  .transform((given): TranscriptMessage => {
    const { role, content, tool_calls, tool_call_id } = given;
    const reasoning = given.reasoning_content ?? given.reasoning;
    return {
      role: role === "developer" ? "system" : role,
      content: content ?? "",
      ...(reasoning ? { reasoning_content: reasoning } : {}),
      ...(tool_calls?.length ? { tool_calls } : {}),
      ...(tool_call_id ? { tool_call_id } : {}),
    };
  });

/** `strict` is dropped, so that a prompt does not depend on which client sent the tools. */
const tool = z.object({
  type: functionType,
  function: z.object({ name: toolName, description: z.string().nullish(), parameters: jsonSchema.nullish() }),
});

const responseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: jsonSchema.default({}) }) }),
]);

function toDefinition({
  function: { name, description, parameters },
}: z.output<typeof tool>): ToolDefinition {
  return {
    type: "function",
    function: {
      name,
      ...(typeof description === "string" && { description }),
      ...(parameters && { parameters }),
    },
  };
}

/** The fields of a chat request that say what is asked, as opposed to how to sample. */
export const conversationShape = {
  messages: z.array(message).min(1).max(2048),
  tools: z.array(tool.transform(toDefinition)).max(128).default([]),
  tool_choice: z
    .union(
      [
        z.enum(["none", "auto", "required"]),
        z.object({ type: functionType, function: z.object({ name: toolName }) }),
      ],
      "expected none, auto, required or a function",
    )
    .default("auto"),
  parallel_tool_calls: z.boolean().default(true),
  response_format: responseFormat.optional(),
};

export type ConversationRequest = z.output<z.ZodObject<typeof conversationShape>>;

/** The tools to show the model and to look for in its reply. One that sees tools would call them, so `none` hides them. */
export function offeredTools({ tools, tool_choice }: ConversationRequest): ToolDefinition[] {
  return tool_choice === "none" ? [] : tools;
}

export type FinishReason = "stop" | "length" | "tool_calls";

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
}

export function usageOf(prompt_tokens: number, completion_tokens: number): Usage {
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
}

export function finishReason(reply: TranscriptMessage, truncated: boolean): FinishReason {
  if (truncated) return "length";
  return reply.tool_calls?.length ? "tool_calls" : "stop";
}

/** What every response and every event starts with. */
export function envelope(idPrefix: string, object: string, model: string): object {
  return { id: `${idPrefix}-${randomUUID()}`, object, created: Math.floor(Date.now() / 1000), model };
}

/** One of a whole response's `choices`. */
export function wholeChoice(index: number, reply: TranscriptMessage, finish: FinishReason): object {
  const content = reply.content === "" && reply.tool_calls ? null : reply.content;
  return { index, message: { ...reply, content, refusal: null }, logprobs: null, finish_reason: finish };
}

/** A stretch of a streamed reply. The last has `end`. */
export interface StreamedPart {
  isFirst: boolean;
  delta: ReplyDelta;
  logprobs?: object | null;
  end?: { reply: TranscriptMessage; finish: FinishReason };
}

/** The choices of the events that carry `part`, one for each event. */
export function streamedChoices(
  index: number,
  { isFirst, delta, logprobs = null, end }: StreamedPart,
): object[] {
  const choice = (fields: object): object => ({ index, delta: fields, logprobs: null, finish_reason: null });
  const calls = end?.reply.tool_calls ?? [];
  return [
    ...(isFirst ? [choice({ role: "assistant", content: "" })] : []),
    ...(delta.reasoning ? [choice({ reasoning_content: delta.reasoning })] : []),
    ...(delta.content || logprobs ? [{ ...choice({ content: delta.content }), logprobs }] : []),
    ...calls.map((call, position) => choice({ tool_calls: [{ index: position, ...call }] })),
    ...(end ? [{ ...choice({}), finish_reason: end.finish }] : []),
  ];
}

export const eventStreamHeaders = { "content-type": "text/event-stream", "cache-control": "no-cache" };

export const lastEvent = "data: [DONE]\n\n";

export function eventOf(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

/** Answers a chat request with a reply that is already complete, as events if the request asked for a stream. */
export function chatResponse(answer: {
  model: string;
  reply: TranscriptMessage;
  truncated: boolean;
  usage: Usage;
  stream: boolean;
}): Response {
  const { model, reply, usage } = answer;
  const finish = finishReason(reply, answer.truncated);
  if (!answer.stream) {
    const choices = [wholeChoice(0, reply, finish)];
    return Response.json({ ...envelope("chatcmpl", "chat.completion", model), choices, usage });
  }
  const common = envelope("chatcmpl", "chat.completion.chunk", model);
  const delta = { reasoning: reply.reasoning_content ?? "", content: reply.content };
  const choices = streamedChoices(0, { isFirst: true, delta, end: { reply, finish } });
  const events = [
    ...choices.map((choice) => ({ ...common, choices: [choice] })),
    { ...common, choices: [], usage },
  ];
  return new Response(events.map(eventOf).join("") + lastEvent, { headers: eventStreamHeaders });
}
