// Answers an episode's calls from a sampler of token ids. A reply is never tokenised again: it goes into later
// prompts as it was sampled, and the sampler keeps what it has run in a session.

import { at, groupBy, sum } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { deriveSeed } from "../../base/random.js";
import type { Sample, SampleRequest, SampleSource } from "../../sampler/types.js";
import type { NextPrompt } from "../../text/next-prompt.js";
import type { TextFormat } from "../../text/prompt.js";
import { replyGrammar } from "../../text/reply-grammar.js";
import { cutAtStop } from "../../text/stop.js";
import type { Sampling } from "../types.js";
import { extendsCall } from "./live-episode.js";
import { matchReplies } from "./match-replies.js";
import type { Answer, Question, Reply, Responder } from "./types.js";

/** No tokenizer averages more characters a token, so longer text is refused without tokenising it. */
const charactersPerToken = 64;

interface Job {
  place: number;
  question: Question;
  prompt: NextPrompt;
  session: string;
  maxTokens: number;
  /** What one request to the sampler has in common. */
  shared: Pick<SampleRequest, "stop" | "grammar">;
}

/** Nine letters or digits, as Mistral's templates want. */
function callId(seed: number, index: number): string {
  return deriveSeed(seed, "call", index).toString(36).padStart(9, "0").slice(-9);
}

export class TokenResponder implements Responder {
  readonly batches = true;
  readonly #sampler: SampleSource;
  readonly #textFormat: TextFormat;
  readonly #context: number;
  readonly #int8: boolean;
  /** By episode: the session of each reply. Calls that extend each other share one. */
  readonly #sessions = new Map<string, Map<Reply, string>>();

  constructor(
    sampler: SampleSource,
    textFormat: TextFormat,
    options: { maxEpisodeTokens: number; int8: boolean },
  ) {
    this.#sampler = sampler;
    this.#textFormat = textFormat;
    this.#context = Math.min(options.maxEpisodeTokens, textFormat.maxPositions);
    this.#int8 = options.int8;
  }

  async answer(
    questions: readonly Question[],
    { maxTokens, temperature, signal }: Sampling,
  ): Promise<Answer[]> {
    const answers: Answer[] = [];
    const jobs: Job[] = [];
    for (const [place, question] of questions.entries()) {
      const planned = await this.#plan(question, maxTokens);
      if ("refused" in planned) answers[place] = planned;
      else jobs.push({ ...planned, place });
    }
    const { eosIds } = this.#textFormat.tokenizer;
    // One request after another, since requests that overlap are batched by their timing.
    for (const alike of groupBy(jobs, ({ shared }) => JSON.stringify(shared)).values()) {
      const groups = [...groupBy(alike, (job) => `${job.maxTokens} ${job.prompt.ids}`).values()];
      const prompts = groups.map((group) => ({
        ids: at(group, 0).prompt.ids,
        maxTokens: at(group, 0).maxTokens,
        seeds: group.map(({ question }) => question.seed),
        sessions: group.map(({ session }) => session),
      }));
      const request = { ...at(alike, 0).shared, prompts, maxTokens, temperature, eosIds, int8: this.#int8 };
      const samples = (await this.#sampler.sample(request, { signal })).flat();
      for (const [index, job] of groups.flat().entries())
        answers[job.place] = this.#replyOf(job, at(samples, index));
    }
    return answers;
  }

  async release(episodes: readonly string[]): Promise<void> {
    const names = episodes.flatMap((episode) => [...(this.#sessions.get(episode)?.values() ?? [])]);
    for (const episode of episodes) this.#sessions.delete(episode);
    if (names.length > 0) await this.#sampler.releaseSessions?.(names);
  }

  async #plan(question: Question, cap: number): Promise<Omit<Job, "place"> | Exclude<Answer, Reply>> {
    const { episode, request, earlier, seed } = question;
    const full = {
      refused: `its context has reached ${this.#context} tokens (maxEpisodeTokens)`,
      full: true,
    };
    if (sum(request.messages.map(({ content }) => content.length)) > charactersPerToken * this.#context)
      return full;
    const replies = matchReplies(request.messages, earlier);
    const turns = request.messages.map((message, place) => {
      const call = replies[place]?.call;
      return { ...message, sampled: call && { promptIds: call.promptIds, tokenIds: call.sample.ids } };
    });
    try {
      const prompt = this.#textFormat.prompter.nextPrompt(turns, request.tools);
      if (prompt.ids.length >= this.#context) return full;
      const grammar = request.wire && (await replyGrammar(this.#textFormat, request.wire, prompt));
      const continued = earlier.findLast(
        ({ reply: { call } }) => call && extendsCall(prompt.ids, call),
      )?.reply;
      return {
        question,
        prompt,
        session: (continued && this.#sessions.get(episode)?.get(continued)) ?? `${episode} ${seed}`,
        maxTokens: Math.min(cap, request.maxTokens ?? cap, this.#context - prompt.ids.length),
        shared: { stop: [...this.#textFormat.stop, ...(request.stop ?? [])], grammar },
      };
    } catch (error) {
      if (error instanceof InputError) return { refused: error.message, full: false };
      throw error;
    }
  }

  #replyOf({ question, prompt, session, shared }: Job, sample: Sample): Reply {
    const { prompter } = this.#textFormat;
    const { episode, request, seed } = question;
    const { message, malformed } = prompter.parseReply(sample.ids, {
      promptIds: prompt.ids,
      tools: request.tools,
      oneCall: request.wire?.parallel_tool_calls === false,
      stop: shared.stop,
      callId: (index) => callId(seed, index),
    });
    const reply = {
      message,
      text: cutAtStop(prompter.finish(sample.ids, prompt), request.stop),
      malformed: malformed.map(({ problem }) => problem),
      truncated: sample.truncated,
      promptTokens: prompt.ids.length,
      tokens: sample.ids.length,
      call: { promptIds: prompt.ids, sample, openedLength: prompt.opened.length },
    };
    this.#sessions.set(episode, (this.#sessions.get(episode) ?? new Map()).set(reply, session));
    return reply;
  }
}
