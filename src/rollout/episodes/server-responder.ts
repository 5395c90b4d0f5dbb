// Answers an episode's calls from an OpenAI-compatible server, which renders and parses them itself.

import { z } from "zod";
import { HttpError } from "../../base/http.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import { type PromptSettings, withSystem } from "../../text/prompt-settings.js";
import { stopStrings } from "../../text/stop.js";
import type { Sampling } from "../types.js";
import type { Answer, ChatRequest, Question, Responder } from "./types.js";

export const toolCallsSchema = z
  .array(
    z.object({
      id: z.string().nullish(),
      function: z.object({
        name: z.string(),
        // Some servers give the object itself.
        arguments: z.union([z.string(), z.json().transform((value) => JSON.stringify(value))]).default("{}"),
      }),
    }),
  )
  .nullish();

export interface ServerReply {
  content: string;
  reasoning: string | undefined;
  toolCalls: z.output<typeof toolCallsSchema>;
  /** The content, after any reasoning in its tags. */
  text: string;
  truncated: boolean;
  promptTokens: number | undefined;
  tokens: number | undefined;
  author: string | undefined;
}

export type AskServer = (fields: object, sampling: Sampling & { seed: number }) => Promise<ServerReply>;

function fieldsOf({ messages, tools = [], stop = [], wire }: ChatRequest, prompt: PromptSettings): object {
  const stops = [...stopStrings(prompt.stop), ...stop];
  return {
    messages: withSystem(messages, prompt),
    ...(tools.length > 0 && { tools }),
    ...(tools.length > 0 && wire && wire.tool_choice !== "auto" && { tool_choice: wire.tool_choice }),
    ...(tools.length > 0 && wire?.parallel_tool_calls === false && { parallel_tool_calls: false }),
    ...(wire?.response_format && { response_format: namedFormat(wire.response_format) }),
    ...(stops.length > 0 && { stop: stops }),
    ...(typeof prompt.chatTemplate === "object" && { chat_template_kwargs: prompt.chatTemplate }),
  };
}

/** OpenAI wants a schema to have a name. */
function namedFormat(format: NonNullable<NonNullable<ChatRequest["wire"]>["response_format"]>): object {
  return format.type === "json_schema"
    ? { ...format, json_schema: { name: "reply", ...format.json_schema } }
    : format;
}

function isOverContext(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof HttpError && cause.status === 400 && /context|too long/i.test(cause.message);
}

export function serverResponder(ask: AskServer, prompt: PromptSettings, maxEpisodeTokens: number): Responder {
  const full = {
    refused: `its context has reached ${maxEpisodeTokens} tokens (maxEpisodeTokens), or the server's limit`,
    full: true,
  };

  async function answerOne({ request, seed }: Question, sampling: Sampling): Promise<Answer> {
    const maxTokens = Math.min(sampling.maxTokens, request.maxTokens ?? Infinity);
    const reply = await ask(fieldsOf(request, prompt), { ...sampling, maxTokens, seed }).catch(
      (error: unknown) => {
        if (!isOverContext(error)) throw error;
      },
    );
    // Only the server can count a prompt's tokens.
    if (!reply || (reply.promptTokens ?? 0) >= maxEpisodeTokens) return full;
    const { content, reasoning, toolCalls, ...rest } = reply;
    const message: TranscriptMessage = { role: "assistant", content };
    if (reasoning) message.reasoning_content = reasoning;
    if (toolCalls?.length) {
      message.tool_calls = toolCalls.map((call, index) => ({
        id: call.id || `call_${seed}_${index}`,
        type: "function",
        function: call.function,
      }));
    }
    return { ...rest, message, malformed: [] };
  }

  return {
    batches: false,
    answer: (questions, sampling) => Promise.all(questions.map((question) => answerOne(question, sampling))),
  };
}
