// Completions in OpenAI's two dialects, whole or as server-sent events.
import { at } from "../base/arrays.js";
import {
  envelope,
  eventOf,
  eventStreamHeaders,
  finishReason,
  lastEvent,
  streamedChoices,
  wholeChoice,
} from "../text/openai-wire.js";
import type { ReplyReader } from "../text/reply.js";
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

export function chatDialect(
  request: ChatRequest,
  tokenizer: Tokenizer,
  newReader: () => ReplyReader,
): Dialect {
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
  const idsOf = ({ tokens }: Piece): number[] => tokens.map(({ id }) => id);
  const readers = new Map<number, ReplyReader>();
  return {
    idPrefix: "chatcmpl",
    object: "chat.completion",
    chunkObject: "chat.completion.chunk",
    whole(index, piece) {
      const { message } = newReader().push(idsOf(piece)).end();
      const finish = finishReason(message, piece.finish === "length");
      return { ...wholeChoice(index, message, finish), logprobs: logprobs(piece) };
    },
    chunks(index, piece, isFirst) {
      const reader = (readers.get(index) ?? newReader()).push(idsOf(piece));
      readers.set(index, reader);
      const part = { isFirst, logprobs: logprobs(piece) };
      if (!piece.finish) return streamedChoices(index, { ...part, delta: reader.delta() });
      const { message, delta } = reader.end();
      const finish = finishReason(message, piece.finish === "length");
      return streamedChoices(index, { ...part, delta, end: { reply: message, finish } });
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

async function sendEvents(exchange: Exchange, write: (event: string) => void): Promise<void> {
  const { generation, dialect, request, signal, explain } = exchange;
  const withUsage = request.stream_options?.include_usage;
  const common = {
    ...envelope(dialect.idPrefix, dialect.chunkObject, generation.model),
    usage: withUsage ? null : undefined,
  };
  const begun = new Set<number>();
  try {
    const { usage } = await generation.run(signal, (index, piece) => {
      for (const choice of dialect.chunks(index, piece, !begun.has(index)))
        write(eventOf({ ...common, choices: [choice] }));
      begun.add(index);
    });
    if (withUsage) write(eventOf({ ...common, choices: [], usage }));
  } catch (error) {
    write(eventOf(explain(error).body));
  }
  write(lastEvent);
}

export async function reply(exchange: Exchange): Promise<Response> {
  const { generation, dialect, request, signal } = exchange;
  if (!request.stream) {
    const { choices, usage } = await generation.run(signal);
    const wholes = choices.map((piece, index) => dialect.whole(index, piece));
    return Response.json({
      ...envelope(dialect.idPrefix, dialect.object, generation.model),
      choices: wholes,
      usage,
    });
  }
  let cancelled = false;
  const events = new ReadableStream<Uint8Array>({
    async start(controller) {
      await sendEvents(exchange, (event) => cancelled || controller.enqueue(Buffer.from(event)));
      if (!cancelled) controller.close();
    },
    cancel() {
      cancelled = true;
    },
  });
  return new Response(events, { headers: eventStreamHeaders });
}
