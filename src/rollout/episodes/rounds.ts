// Turns in rounds. The model answers only once every episode has asked or ended, and always in the same order, so
// that its logits, whose last bits depend on the batch, don't depend on how long a tool took.

import { at } from "../../base/arrays.js";
import type { Sampling } from "../types.js";
import type { Answer, Question, Responder } from "./types.js";

export interface RoundTiming {
  /** How long to wait for an episode's further calls, where it may make several at once. */
  settleMs: number;
  /** How long to wait for a slow episode. It may be waiting for one that is waiting for the model. */
  patienceMs: number;
}

interface Waiting {
  question: Question;
  resolve(answer: Answer): void;
}

export class Rounds {
  readonly #responder: Responder;
  readonly #sampling: Sampling;
  readonly #timing: RoundTiming;
  readonly #onFailure: (error: unknown) => void;
  /** The questions of each episode that has not ended, in the order in which the episodes joined. */
  readonly #waiting = new Map<string, Waiting[]>();
  /** Episodes that no round waits for until they next ask. */
  readonly #absent = new Set<string>();
  #ended: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #round: Promise<void> | undefined;

  constructor(
    responder: Responder,
    sampling: Sampling,
    timing: RoundTiming,
    onFailure: (error: unknown) => void,
  ) {
    this.#responder = responder;
    this.#sampling = sampling;
    this.#timing = timing;
    this.#onFailure = onFailure;
  }

  join(episode: string): void {
    this.#waiting.set(episode, []);
  }

  /** Never settles if the responder fails, or if the episode leaves first. */
  ask(question: Question): Promise<Answer> {
    return new Promise((resolve) => {
      if (!this.#responder.batches) return void this.#answer([{ question, resolve }]);
      this.#waiting.get(question.episode)?.push({ question, resolve });
      this.#absent.delete(question.episode);
      this.#schedule();
    });
  }

  goOnWithout(episode: string): void {
    if (this.#absent.has(episode)) return;
    this.#absent.add(episode);
    this.#schedule();
  }

  leave(episode: string): void {
    this.#waiting.delete(episode);
    this.#ended.push(episode);
    this.#schedule();
  }

  /** Once every episode has left. */
  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#round;
    await this.#responder.release?.(this.#ended.splice(0));
  }

  #awaited(): string[] {
    return [...this.#waiting].flatMap(([episode, asked]) =>
      asked.length > 0 || this.#absent.has(episode) ? [] : [episode],
    );
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    if (this.#round || ![...this.#waiting.values()].some((asked) => asked.length > 0)) return;
    const { settleMs, patienceMs } = this.#timing;
    this.#timer = setTimeout(() => this.#startRound(), this.#awaited().length > 0 ? patienceMs : settleMs);
  }

  #startRound(): void {
    for (const episode of this.#awaited()) this.#absent.add(episode);
    const batch = [...this.#waiting.values()].flatMap((asked) =>
      asked.splice(0).sort((a, b) => a.question.seed - b.question.seed),
    );
    this.#round = this.#answer(batch).then(() => {
      this.#round = undefined;
      this.#schedule();
    });
  }

  async #answer(batch: readonly Waiting[]): Promise<void> {
    try {
      await this.#responder.release?.(this.#ended.splice(0));
      const questions = batch.map(({ question }) => question);
      const answers = await this.#responder.answer(questions, this.#sampling);
      for (const [index, { resolve }] of batch.entries()) resolve(at(answers, index));
    } catch (error) {
      this.#onFailure(error);
    }
  }
}
