// Episodes as a `Source`, so that whatever takes completions takes them.

import type { OnClose } from "../../base/clean-up.js";
import { InputError, RunError } from "../../base/errors.js";
import { canonicalJson } from "../../base/json.js";
import type { Reporter } from "../../base/progress.js";
import { deriveSeed } from "../../base/random.js";
import {
  type AgentKey,
  agentKeyOf,
  type EpisodeLimits,
  type EpisodeSettings,
  limitsOf,
} from "../../config/episodes.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import { describeRow } from "../../verify/faults.js";
import type { Completion, GenerateOptions, GroupRequest, Source } from "../types.js";
import { type Driver, LiveEpisode } from "./live-episode.js";
import { openDriver } from "./open-driver.js";
import { Rounds } from "./rounds.js";
import type { Responder } from "./types.js";

/** Each may hold a socket, a folder and a place in the KV cache. */
const mostAtOnce = 512;
/** Long enough for calls that an agent makes together to arrive together. */
const settleMs = 25;
/** The work stops once this many problems in a row had only faults: a few if nothing has worked yet. */
const faultyProblems = { atFirst: 4, later: 32 };

interface Attempt {
  request: GroupRequest;
  seed: number;
  onEnd(completion: Completion): void;
}

/** Outside training it depends on the row alone, so that every measurement of a row meets the same problem. */
function groupSeedOf({ row, groupSeed }: GroupRequest): number {
  return (groupSeed ?? deriveSeed("environment", canonicalJson(row))) % 2 ** 31;
}

export class Episodes {
  readonly key: AgentKey;
  readonly limits: EpisodeLimits;
  readonly #driver: Driver;
  readonly #reporter: Reporter;
  readonly #warnedOf = new Set<string>();
  #hasWorked = false;
  #faultyInARow = 0;

  private constructor(key: AgentKey, driver: Driver, limits: EpisodeLimits, reporter: Reporter) {
    this.key = key;
    this.limits = limits;
    this.#driver = driver;
    this.#reporter = reporter;
  }

  /** Undefined if the settings have none of `tools`, `environment` and `agent`. */
  static async open(
    settings: EpisodeSettings & PromptSettings,
    reporter: Reporter,
    onClose: OnClose,
  ): Promise<Episodes | undefined> {
    const key = agentKeyOf(settings);
    return (
      key &&
      new Episodes(key, await openDriver(key, settings, reporter, onClose), limitsOf(settings), reporter)
    );
  }

  /** Episodes in which `responder` is the model. */
  against(responder: Responder): Source {
    return { generate: (requests, options) => this.#generate(responder, requests, options) };
  }

  async #generate(
    responder: Responder,
    requests: readonly GroupRequest[],
    options: GenerateOptions,
  ): Promise<void> {
    if (requests.some(({ start }) => start))
      throw new InputError(`${this.key}: an episode can't be continued from part of a reply`);
    const worked = new Set<GroupRequest>();
    let lastFault = "";
    const attempts = requests.flatMap((request, place) =>
      request.seeds.map((seed, index): Attempt => {
        const onEnd = (completion: Completion): void => {
          const { end, reason } = completion.episode ?? {};
          if (end === "fault") lastFault = `on ${describeRow(request.row)}: ${reason}`;
          else worked.add(request);
          this.#warn(completion, request);
          options.onCompletion(place, index, completion);
        };
        return { request, seed, onEnd };
      }),
    );
    while (attempts.length > 0) {
      const wanted = Math.min(attempts.length, mostAtOnce);
      const count = (await this.#driver.capacity?.(wanted)) ?? wanted;
      await this.#playTogether(responder, attempts.splice(0, count), options);
    }
    this.#hasWorked ||= worked.size > 0;
    this.#faultyInARow = worked.size > 0 ? 0 : this.#faultyInARow + requests.length;
    if (this.#faultyInARow >= faultyProblems[this.#hasWorked ? "later" : "atFirst"])
      throw new RunError(
        `${this.key}: every episode of the last ${this.#faultyInARow} problems failed. The last, ${lastFault}`,
      );
  }

  async #playTogether(
    responder: Responder,
    attempts: readonly Attempt[],
    options: GenerateOptions,
  ): Promise<void> {
    const { limits } = this;
    const failure = new AbortController();
    const signal = AbortSignal.any([failure.signal, options.signal]);
    signal.throwIfAborted();
    const timing = {
      settleMs: this.#driver.concurrent ? settleMs : 0,
      patienceMs: 1000 * (limits.toolTimeout + 5),
    };
    const rounds = new Rounds(responder, { ...options, signal }, timing, (error) => failure.abort(error));
    const playing = attempts.map(({ request, seed, onEnd }) => {
      const episode = new LiveEpisode({
        row: request.row,
        seed,
        groupSeed: groupSeedOf(request),
        limits,
        rounds,
      });
      return { episode, onEnd };
    });
    const stopAll = (): void => {
      for (const { episode } of playing) episode.stop("fault", "the work was stopped");
    };
    signal.addEventListener("abort", stopAll);
    await Promise.all(
      playing.map(({ episode, onEnd }) =>
        episode
          .play(this.#driver)
          .then((completion) => signal.aborted || onEnd(completion))
          .catch((error: unknown) => failure.abort(error)),
      ),
    );
    signal.removeEventListener("abort", stopAll);
    await rounds.close();
    signal.throwIfAborted();
  }

  /** Once for each kind of end that may be a bug of the user's. */
  #warn({ episode }: Completion, { row }: GroupRequest): void {
    const treatments: Record<string, string> = {
      fault: "Such episodes are not judged, and not trained on.",
      "agent-error": "Such episodes score 0.",
      timeout: "Such episodes are scored as they stand.",
    };
    const treatment = episode && treatments[episode.end];
    if (!treatment || this.#warnedOf.has(episode.end)) return;
    this.#warnedOf.add(episode.end);
    this.#reporter.onWarning?.(
      `${this.key}: an episode on ${describeRow(row)} ended in ${episode.end}: ${episode.reason}. ${treatment}`,
    );
  }
}
