// Completions in OpenAI's two dialects, whole or as server-sent events.
import { randomUUID } from "node:crypto";
import { at } from "../base/arrays.js";
import type { Tokenizer } from "../text/tokenizer.js";
import { alternativesOf, type Piece, type ServedToken } from "./choice.js";
import type { ApiError } from "./errors.js";
import type { Generation } from "./generator.js";
import type { ServedPrompt } from "./prompts.js";
import type { ChatRequest, CompletionRequest, SamplingRequest } from "./requests.js";

export interface Dialect {
  idPrefix: string;
  object: string;
  chunkObject: string;
  whole(index: number, piece: Piece): object;
  /** The choices of the events that carry `piece`, one for each event. */
  chunks(index: number, piece: Piece, isFirst: boolean): object[];
}

export function chatDialect(request: ChatRequest, tokenizer: Tokenizer): Dialect {
  const entry = ({ text, logp }: { text: string; logp: number }): object => ({
    token: text,
    logprob: logp,
    bytes: [...Buffer.from(text)],
  });
  const withTop = (token: ServedToken): object => ({
    ...entry(token),
    top_logprobs: alternativesOf(token, tokenizer).map(entry),
  });
  const logprobs = ({ tokens }: Piece): object | null =>
    request.logprobs ? { content: tokens.map(withTop), refusal: null } : null;
  return {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    whole: (index, piece) => ({
      index,
      message: { role: "assistant", content: piece.text, refusal: null },
      logprobs: logprobs(piece),
      finish_reason: piece.finish,
    }),
    chunks(index, piece, isFirst) {
      const blank = { index, delta: {}, logprobs: null, finish_reason: null };
      const said = { ...blank, delta: { content: piece.text }, logprobs: logprobs(piece) };
      return [
        ...(isFirst ? [{ ...blank, delta: { role: "assistant", content: "" } }] : []),
        ...(piece.text || request.logprobs ? [said] : []),
        ...(piece.finish ? [{ ...blank, finish_reason: piece.finish }] : []),
      ];
    },
  };
}

export function completionDialect(
  request: CompletionRequest,
  tokenizer: Tokenizer,
  prompts: ServedPrompt[],
): Dialect {
  // The drawn token is always listed. Of two tokens that read the same, it stands, or else the likelier.
  const top = (token: ServedToken): object =>
    Object.fromEntries(
      [...alternativesOf(token, tokenizer).reverse(), token].map(({ text, logp }) => [text, logp]),
    );
  const logprobs = (tokens: ServedToken[]): object => ({
    tokens: tokens.map(({ text }) => text),
    token_logprobs: tokens.map(({ logp }) => logp),
    top_logprobs: tokens.map(top),
    text_offset: tokens.map(({ offset }) => offset),
  });
  const choice = (index: number, { text, tokens, finish, stoppedBy }: Piece, isFirst = true): object => ({
    index,
    text,
    logprobs: request.logprobs === undefined ? null : logprobs(tokens),
    finish_reason: finish,
    ...(request.return_token_ids && {
      stop_reason: stoppedBy ?? request.stop_token_ids?.find((id) => id === at(tokens, -1).id) ?? null,
      token_ids: tokens.map(({ id }) => id),
      prompt_token_ids: isFirst ? at(prompts, Math.floor(index / request.n)).ids : null,
    }),
  });
  return {
    idPrefix: "cmpl",
    object: "text_completion",
    chunkObject: "text_completion",
    whole: choice,
    chunks: (index, piece, isFirst) => [choice(index, piece, isFirst)],
  };
}

export interface Exchange {
  generation: Generation;
  dialect: Dialect;
  request: SamplingRequest;
  /** Aborts when the client has gone. */
  signal: AbortSignal;
  explain(error: unknown): ApiError;
}

function envelope({ generation, dialect }: Exchange, object: string): object {
  const created = Math.floor(Date.now() / 1000);
  return { id: `${dialect.idPrefix}-${randomUUID()}`, object, created, model: generation.model };
}

async function sendEvents(exchange: Exchange, write: (data: string) => void): Promise<void> {
  const { generation, dialect, request, signal, explain } = exchange;
  const withUsage = request.stream_options?.include_usage;
  const common = { ...envelope(exchange, dialect.chunkObject), usage: withUsage ? null : undefined };
  const begun = new Set<number>();
  try {
    const { usage } = await generation.run(signal, (index, piece) => {
      for (const choice of dialect.chunks(index, piece, !begun.has(index)))
        write(JSON.stringify({ ...common, choices: [choice] }));
      begun.add(index);
    });
    if (withUsage) write(JSON.stringify({ ...common, choices: [], usage }));
  } catch (error) {
    write(JSON.stringify(explain(error).body));
  }
  write("[DONE]");
}

export async function reply(exchange: Exchange): Promise<Response> {
  const { generation, dialect, request, signal } = exchange;
  if (!request.stream) {
    const { choices, usage } = await generation.run(signal);
    const wholes = choices.map((piece, index) => dialect.whole(index, piece));
    return Response.json({ ...envelope(exchange, dialect.object), choices: wholes, usage });
  }
  let cancelled = false;
  const events = new ReadableStream<Uint8Array>({
    async start(controller) {
      await sendEvents(exchange, (data) => cancelled || controller.enqueue(Buffer.from(`data: ${data}\n\n`)));
      if (!cancelled) controller.close();
    },
    cancel() {
      cancelled = true;
    },
  });
  return new Response(events, {
    headers: { "content-type": "text/event-stream", "cache-control": "no-cache" },
  });
}
