// Completions from an OpenAI-compatible server, one request for each.

import pLimit from "p-limit";
import { z } from "zod";
import { Endpoint } from "../base/endpoint.js";
import { InputError, RunError } from "../base/errors.js";
import { HttpError } from "../base/http.js";
import type { Reporter } from "../base/progress.js";
import type { EpisodeSettings } from "../config/episodes.js";
import type { serverSchema } from "../config/measuring.js";
import { turnText } from "../data/completions.js";
import { undeclaredTools } from "../data/context.js";
import { placeOf } from "../data/source.js";
import { messagesOf, type PromptSettings } from "../text/prompt-settings.js";
import { cutAtStop, stopStrings } from "../text/stop.js";
import { LazyEpisodes } from "./episodes/lazy-episodes.js";
import {
  type AskServer,
  type ServerReply,
  serverResponder,
  toolCallsSchema,
} from "./episodes/server-responder.js";
import { ollamaWarning, plainSampling } from "./plain-sampling.js";
import type { Completion, GenerateOptions, GroupRequest, NamedSource, Sampling } from "./types.js";

type Server = z.output<typeof serverSchema>;
type Body = Record<string, unknown>;

const text = z.string().nullish();
const modelsSchema = z.object({ data: z.array(z.object({ id: z.string(), owned_by: text })) });
const choiceSchema = z.object({
  text,
  message: z
    .object({ content: text, reasoning_content: text, reasoning: text, tool_calls: toolCallsSchema })
    .optional(),
  finish_reason: text,
});
const replySchema = z.object({
  model: text.catch(undefined),
  choices: z.tuple([choiceSchema], z.unknown()),
  usage: z
    .object({ prompt_tokens: z.number().optional(), completion_tokens: z.number().optional() })
    .nullish(),
});

/** A server that parses reasoning hands it over apart from the answer, and without its tags. */
function textOf({ text, message, finish_reason }: z.output<typeof choiceSchema>): string {
  const answer = message?.content ?? text ?? "";
  const reasoning = message?.reasoning_content ?? message?.reasoning;
  if (!reasoning) return answer;
  return answer === "" && finish_reason === "length"
    ? `<think>${reasoning}`
    : `<think>${reasoning}</think>${answer}`;
}

export class RemoteSource implements NamedSource {
  readonly name: string;
  readonly #reporter: Reporter;
  readonly #server: Server;
  readonly #prompt: PromptSettings;
  readonly #episodes: LazyEpisodes;
  #endpoint: Endpoint | undefined;
  #common: Promise<Body> | undefined;
  #capField = "max_tokens";

  constructor(server: Server, prompt: PromptSettings & EpisodeSettings, reporter: Reporter) {
    this.#server = server;
    this.#prompt = prompt;
    this.name = server.model ? `${server.model} at ${server.url}` : server.url;
    this.#reporter = reporter;
    this.#episodes = new LazyEpisodes(prompt, reporter);
  }

  async identity(): Promise<string> {
    const { body } = this.#server;
    return (body ? `${this.name} with ${JSON.stringify(body)}` : this.name) + this.#episodes.identity;
  }

  async generate(requests: readonly GroupRequest[], options: GenerateOptions): Promise<void> {
    this.#endpoint ??= new Endpoint(this.#server);
    const endpoint = this.#endpoint;
    this.#common ??= this.#commonFields(options.signal);
    const common = await this.#common;
    const episodes = await this.#episodes.open();
    if (episodes) {
      const ask: AskServer = (fields, { seed, ...sampling }) => {
        const body = { ...common, temperature: sampling.temperature, seed: seed % 2 ** 31, ...fields };
        return this.#send(endpoint, "chat/completions", body, { ...sampling, place: "an episode" });
      };
      const responder = serverResponder(ask, this.#prompt, episodes.limits.maxEpisodeTokens);
      return episodes.against(responder).generate(requests, options);
    }
    const limit = pLimit(this.#server.concurrency);
    const completing = requests.flatMap((request, place) =>
      request.seeds.map((seed, index) =>
        limit(async () => {
          const body = { ...common, temperature: options.temperature, seed: seed % 2 ** 31 };
          options.onCompletion(place, index, await this.#complete(endpoint, request, body, options));
        }),
      ),
    );
    await Promise.all(completing).finally(limit.clearQueue);
  }

  close(): Promise<void> {
    return this.#episodes.close();
  }

  /** The fields of every request. A server that is not there at all fails here, without a minute of retries. */
  async #commonFields(signal: AbortSignal): Promise<Body> {
    const { url, model, retries } = this.#server;
    const endpoint = new Endpoint({ ...this.#server, retries: Math.min(retries, 3) });
    const reply = await endpoint.request("models", { signal }).catch((error: unknown) => {
      if (!(error instanceof HttpError && error.status)) throw error;
    });
    const listed = modelsSchema.safeParse(reply).data?.data ?? [];
    if (model === undefined && listed.length > 1) {
      const names = listed.slice(0, 10).map(({ id }) => id);
      throw new InputError(
        `${url} serves several models. Name one with --model, or as {url, model}: ${names.join(", ")}`,
      );
    }
    // Ollama names a model's publisher as its owner, and its own models' as "library". Its tags follow a colon.
    const owner = listed[0]?.owned_by;
    const isOllama =
      owner === "library" ||
      owner === "ollama" ||
      (new URL(url).port === "11434" && listed[0]?.id.includes(":"));
    if (isOllama) this.#reporter.onWarning?.(ollamaWarning);
    const stop = stopStrings(this.#prompt.stop);
    return {
      model: model ?? listed[0]?.id,
      ...plainSampling(isOllama ? "ollama" : owner),
      ...(stop.length > 0 && { stop }),
    };
  }

  #question({ row, start }: GroupRequest): [path: string, fields: Body] {
    const { chatTemplate } = this.#prompt;
    const turns = messagesOf(row, this.#prompt);
    if (chatTemplate === false) {
      if (turns.length === 1) return ["completions", { prompt: turns[0]?.content + (start?.text ?? "") }];
      throw new InputError(
        "with chatTemplate: false an endpoint takes one plain prompt. Move system and examples into promptTemplate.",
      );
    }
    const messages = start ? [...turns, { role: "assistant", content: start.text }] : turns;
    const continued = messages.at(-1)?.role === "assistant";
    const tools = undeclaredTools(row, turns);
    return [
      "chat/completions",
      {
        messages,
        ...(tools && { tools }),
        ...(continued && { continue_final_message: true, add_generation_prompt: false }),
        ...(typeof chatTemplate === "object" && { chat_template_kwargs: chatTemplate }),
      },
    ];
  }

  async #complete(
    endpoint: Endpoint,
    request: GroupRequest,
    fields: Body,
    options: GenerateOptions,
  ): Promise<Completion> {
    const [path, question] = this.#question(request);
    const place = placeOf(request.row) ?? "a row";
    const { toolCalls, author, tokens, truncated, ...reply } = await this.#send(
      endpoint,
      path,
      { ...fields, ...question },
      { ...options, place },
    );
    const text = turnText({ content: reply.text, tool_calls: toolCalls });
    const start = request.start?.text ?? "";
    // Some servers repeat the start that they were given.
    const added = text.startsWith(start) ? text.slice(start.length) : text;
    return { text: start + cutAtStop(added, this.#prompt.stop), author, tokens, truncated };
  }

  /** `place` names what is asked, in a failure's message. */
  async #send(
    endpoint: Endpoint,
    path: string,
    fields: Body,
    options: Sampling & { place: string },
  ): Promise<ServerReply> {
    const capField = this.#capField;
    const body = { ...fields, [capField]: options.maxTokens, ...this.#server.body };
    let reply: unknown;
    try {
      const onRetry = ({ message }: Error): void =>
        this.#reporter.onProgress?.(`Trying again: ${message}`, { transient: true });
      reply = await endpoint.request(path, {
        body,
        optional: ["seed", "top_p"],
        signal: options.signal,
        onRetry,
      });
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      if (
        capField === "max_tokens" &&
        error.status === 400 &&
        /use .?max_completion_tokens/i.test(error.message)
      ) {
        this.#capField = "max_completion_tokens";
        return this.#send(endpoint, path, fields, options);
      }
      const advice =
        error.status === 401 || error.status === 403
          ? "Put the key in an environment variable, and name that with --api-key-env."
          : "What was sampled is stored, and the same command goes on from there.";
      throw new RunError(`${options.place}: ${error.message}. ${advice}`, { cause: error });
    }
    const parsed = replySchema.safeParse(reply).data;
    if (!parsed) throw new RunError(`${this.#server.url} did not answer as an OpenAI-compatible server does`);
    const [choice] = parsed.choices;
    return {
      content: choice.message?.content ?? "",
      reasoning: choice.message?.reasoning_content ?? choice.message?.reasoning ?? undefined,
      toolCalls: choice.message?.tool_calls,
      text: textOf(choice),
      promptTokens: parsed.usage?.prompt_tokens,
      author: parsed.model ?? undefined,
      tokens: parsed.usage?.completion_tokens,
      truncated: choice.finish_reason === "length",
    };
  }
}
