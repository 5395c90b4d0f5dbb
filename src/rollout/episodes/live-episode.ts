// An episode while it runs: its limits, its clock, the calls that it has made, and how it ends.

import { sharedLength, sum } from "../../base/arrays.js";
import { codeOf, messageOf } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import { deriveSeed } from "../../base/random.js";
import { allowManyListeners } from "../../base/signals.js";
import type { EpisodeLimits } from "../../config/episodes.js";
import type { EpisodeEnd, EpisodeLog, Turn } from "../../data/episode.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import type { Row } from "../../data/types.js";
import type { Call, Completion } from "../types.js";
import { Clock, untilAborted } from "./clock.js";
import { matchReplies } from "./match-replies.js";
import type { Rounds } from "./rounds.js";
import { type ChatRequest, type Exchange, Fault, type Reply } from "./types.js";

/** Makes the calls of episodes. */
export interface Driver {
  /** Resolves to the episode's result. It must end soon after the episode's signal aborts, having cleaned up. */
  run(episode: LiveEpisode): Promise<unknown>;
  /** An episode may make several calls at once. */
  concurrent?: boolean;
  /** How many of `wanted` episodes can run together. By default all. */
  capacity?(wanted: number): Promise<number>;
}

/** A request that gets no reply. */
export class Refusal extends Error {}

export interface EpisodeStart {
  row: Row;
  /** Its own, for the model's draws. */
  seed: number;
  /** Its group's, for the environment or the agent. */
  groupSeed: number;
  limits: EpisodeLimits;
  rounds: Rounds;
}

/** A driver that is refused this often will not stop by itself. */
const mostRefusals = 16;
let episodesStarted = 0;

/** Whether the error, or one that caused it, is of a server that is not there. */
export function isFault(error: unknown, depth = 0): boolean {
  if (error instanceof Fault || codeOf(error) === "ECONNREFUSED") return true;
  return error instanceof Error && depth < 8 && isFault(error.cause, depth + 1);
}

export function extendsCall(ids: readonly number[], { promptIds, sample }: Call): boolean {
  const earlier = [...promptIds, ...sample.ids];
  return sharedLength([earlier, ids]) === earlier.length;
}

export class LiveEpisode {
  readonly id = String(++episodesStarted);
  readonly row: Row;
  readonly groupSeed: number;
  readonly limits: EpisodeLimits;
  /** The conversation so far. A driver adds what follows the last reply. */
  messages: TranscriptMessage[] = [];
  /** Calls that were well formed, and whose tool then failed. */
  failedTools = 0;
  /** What the environment gave for a reply. */
  readonly rewards = new Map<Reply, number>();
  readonly #seed: number;
  readonly #rounds: Rounds;
  readonly #clock: Clock;
  readonly #over = new AbortController();
  readonly #exchanges: Exchange[] = [];
  readonly #unseen = new Set<Reply>();
  /** What each request so far was, so that a repeat draws afresh and calls made at once don't depend on their order. */
  readonly #asked: number[] = [];
  #refusals = 0;
  #ending: { end: EpisodeEnd; reason?: string } | undefined;

  constructor({ row, seed, groupSeed, limits, rounds }: EpisodeStart) {
    this.row = row;
    this.groupSeed = groupSeed;
    this.limits = limits;
    this.#seed = seed;
    this.#rounds = rounds;
    allowManyListeners(this.signal);
    rounds.join(this.id);
    const reason = `it spent over ${limits.episodeTimeout} s outside the model (episodeTimeout)`;
    this.#clock = new Clock(limits.episodeTimeout, () => this.stop("timeout", reason));
  }

  /** Aborts when the episode is over. */
  get signal(): AbortSignal {
    return this.#over.signal;
  }

  get isFaulty(): boolean {
    return this.#ending?.end === "fault";
  }

  /** Names the episode's end. The first name stands, unless the surroundings then fail. */
  endAs(end: EpisodeEnd, reason?: string): void {
    if (!this.#ending || (end === "fault" && !this.isFaulty)) this.#ending = { end, reason };
  }

  stop(end: EpisodeEnd, reason: string): void {
    this.endAs(end, reason);
    this.#over.abort(new Refusal(`the episode has ended: ${reason}`));
  }

  /** Lets the other episodes take their turns while this one waits for something that they hold. */
  stepAside(): void {
    this.#rounds.goOnWithout(this.id);
  }

  /** A reply that never reached the agent is no part of the episode. */
  markSeen(reply: Reply, seen: boolean): void {
    if (seen) this.#unseen.delete(reply);
    else this.#unseen.add(reply);
  }

  /** One call to the model. Rejects with a Refusal at a limit. */
  async ask(request: ChatRequest): Promise<Reply> {
    this.signal.throwIfAborted();
    const { maxTurns } = this.limits;
    if (this.#asked.length >= maxTurns)
      this.#refuse(`it has had its ${maxTurns} turns (maxTurns)`, "max-turns");
    const content = deriveSeed(toJson(request.messages.map(({ role, content }) => [role, content])));
    const seed = deriveSeed(this.#seed, content, this.#asked.filter((other) => other === content).length);
    this.#asked.push(content);
    this.#clock.hold();
    const question = { episode: this.id, request, earlier: [...this.#exchanges], seed };
    const answer = await untilAborted(this.#rounds.ask(question), this.signal).finally(() =>
      this.#clock.release(),
    );
    if ("refused" in answer) this.#refuse(answer.refused, answer.full ? "max-tokens" : undefined);
    this.#exchanges.push({ request, reply: answer });
    this.messages = [...request.messages, answer.message];
    return answer;
  }

  /** Runs the episode to its end. */
  async play(driver: Driver): Promise<Completion> {
    let result: unknown;
    try {
      const text = toJson(await driver.run(this));
      result = text === undefined ? undefined : JSON.parse(text);
    } catch (error) {
      this.endAs(isFault(error) ? "fault" : "agent-error", messageOf(error).slice(0, 500));
    }
    this.#clock.hold();
    this.#over.abort(new Refusal("the episode has ended"));
    this.#rounds.leave(this.id);
    return this.#completion(result);
  }

  #refuse(reason: string, end: EpisodeEnd | undefined): never {
    if (end) this.endAs(end, reason);
    if (++this.#refusals > mostRefusals) this.stop("agent-error", reason);
    throw new Refusal(reason);
  }

  /** The conversation of the last call that the driver saw, with each reply as the model gave it. */
  #transcript(exchanges: readonly Exchange[]): Pick<EpisodeLog, "messages" | "turns"> {
    const last = exchanges.at(-1);
    const given =
      last && last !== this.#exchanges.at(-1)
        ? [...last.request.messages, last.reply.message]
        : this.messages;
    const shown = matchReplies(given, exchanges);
    const calls = exchanges.flatMap(({ reply }) => reply.call ?? []);
    const turns = exchanges.map(({ reply }, index): Turn => {
      const { call, tokens } = reply;
      const isFork = call && index > 0 && !calls.some((other) => extendsCall(call.promptIds, other));
      const message = shown.includes(reply) ? shown.indexOf(reply) : undefined;
      return {
        tokens,
        message,
        reward: this.rewards.get(reply),
        ...(reply.truncated && { cut: true }),
        ...(isFork && { fork: true }),
      };
    });
    return { messages: given.map((message, place) => shown[place]?.message ?? message), turns };
  }

  #completion(result: unknown): Completion {
    const exchanges = this.#exchanges.filter(({ reply }) => !this.#unseen.has(reply));
    const replies = exchanges.map(({ reply }) => reply);
    const last = replies.at(-1);
    const { end = "done", reason } = this.#ending ?? {};
    const tools = exchanges.at(-1)?.request.tools;
    const malformed = sum(replies.map((reply) => reply.malformed.length));
    const areKnown = exchanges.flatMap(({ request, reply }) => {
      const names = request.tools?.map((tool) => tool.function.name) ?? [];
      return reply.message.tool_calls?.map((call) => names.includes(call.function.name)) ?? [];
    });
    const calls = replies.flatMap(({ call }) => call ?? []);
    const callIds = calls.map(({ promptIds, sample }) => ({ promptIds, tokenIds: sample.ids }));
    const isCounted = replies.every(({ tokens }) => tokens !== undefined);
    return {
      text: last?.text ?? "",
      tokens: isCounted ? sum(replies.map(({ tokens = 0 }) => tokens)) : undefined,
      truncated: end === "max-tokens" || (last?.truncated ?? false),
      author: last?.author,
      ...(calls.length === replies.length && {
        ids: calls.flatMap(({ sample }) => sample.ids),
        calls,
        callIds,
      }),
      episode: {
        ...this.#transcript(exchanges),
        ...(tools?.length && { tools: [...tools] }),
        result,
        // What went wrong before the model had said anything is not the model's doing.
        end: last ? end : "fault",
        reason: reason ?? (last ? undefined : "the agent returned without calling the model"),
        toolCalls: areKnown.length + malformed,
        failedCalls: areKnown.filter((known) => !known).length + malformed + this.failedTools,
      },
    };
  }
}
