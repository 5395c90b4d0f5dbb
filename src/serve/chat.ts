// A conversation with a model, under the prompt settings and the tools, environment or agent of its run.

import { z } from "zod";
import { at } from "../base/arrays.js";
import type { OnClose } from "../base/clean-up.js";
import { parseInput } from "../base/errors.js";
import { pick } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import { deriveSeed } from "../base/random.js";
import { episodeSettingsShape } from "../config/episodes.js";
import { strictSchema } from "../config/keys.js";
import { withRunDefaults } from "../config/measuring.js";
import { deviceSettingsShape, revisionSchema } from "../config/shared.js";
import { asTurns } from "../data/messages.js";
import type { TranscriptMessage } from "../data/transcript.js";
import type { Row } from "../data/types.js";
import { Episodes } from "../rollout/episodes/episodes.js";
import { TokenResponder } from "../rollout/episodes/token-responder.js";
import type { Responder } from "../rollout/episodes/types.js";
import { openPolicy, type Policy } from "../rollout/local-model.js";
import { checkPromptLengths } from "../rollout/text-format.js";
import { tokenSource } from "../rollout/token-source.js";
import type { Completion, Source } from "../rollout/types.js";
import type { SampleSource } from "../sampler/types.js";
import { promptSettingsShape } from "../text/prompt-settings.js";
import type { ReplyDelta } from "../text/reply.js";
import { serveConfigShape } from "./config.js";

export const chatConfigShape = {
  model: serveConfigShape.model,
  revision: revisionSchema,
  ...promptSettingsShape,
  ...episodeSettingsShape,
  maxTokens: z.int().min(1).optional().describe("The cap on a reply. Default: the run's, or 512."),
  temperature: z.number().min(0).default(0).describe("0 gives the answers that the run was measured on."),
  seed: z.int().default(0).describe("Seeds the sampling."),
  history: z
    .boolean()
    .default(true)
    .describe("Show the model the earlier turns. An agent or environment always starts afresh."),
  ...deviceSettingsShape,
};

const chatConfigSchema = strictSchema(chatConfigShape);
type ChatSettings = z.output<typeof chatConfigSchema>;

export interface ChatEvents {
  /** More of what the model is writing. */
  onText(delta: ReplyDelta): void;
  /** A whole message: a reply, after its text, or what a tool or an environment says. */
  onMessage(message: TranscriptMessage): void;
  signal: AbortSignal;
}

/** What follows the model's last turn. */
function sinceLastReply(messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
}

export class Chat {
  readonly settings: ChatSettings & { maxTokens: number };
  readonly episodes: Episodes | undefined;
  readonly #policy: Policy;
  /** As the model saw them, without the system message and the examples. */
  #turns: TranscriptMessage[] = [];
  #asked = 0;

  private constructor(settings: ChatSettings, policy: Policy, episodes: Episodes | undefined) {
    this.settings = { ...settings, maxTokens: settings.maxTokens ?? 512 };
    this.#policy = policy;
    this.episodes = episodes;
  }

  static async open(config: object, reporter: Reporter, onClose: OnClose): Promise<Chat> {
    const withRun = pick(withRunDefaults(config), (key) => key !== "rewards" || key in config);
    const settings = parseInput(chatConfigSchema, withRun, "chat");
    // Each episode's end is shown to the user, so warnings about it would repeat that.
    const episodes = await Episodes.open(settings, {}, onClose);
    const policy = await openPolicy(settings, reporter);
    onClose(() => policy.model.close());
    return new Chat(settings, policy, episodes);
  }

  /** An agent or an environment builds its own conversation from one row. */
  get remembers(): boolean {
    return this.settings.history && (this.episodes?.key ?? "tools") === "tools";
  }

  forget(): void {
    this.#turns = [];
  }

  /** Answers one row, after the earlier turns. If it rejects, the conversation is as it was. */
  async ask(given: Row, events: ChatEvents): Promise<Completion> {
    const hasTurns = this.#turns.length > 0 && given.prompt !== undefined;
    const row = hasTurns ? { ...given, prompt: [...this.#turns, ...asTurns(given.prompt)] } : given;
    const said: TranscriptMessage[] = [];
    const onMessage = (message: TranscriptMessage): void => {
      said.push(message);
      events.onMessage(message);
    };
    const completion = await (this.episodes
      ? this.#playEpisode(this.episodes, row, { ...events, onMessage })
      : this.#answerOnce(row, { ...events, onMessage }));
    // The user's turn is kept as the prompt template filled it.
    if (this.remembers) this.#turns.push(at(this.#policy.textFormat.prompter.messages(row), -1), ...said);
    return completion;
  }

  /** The reply is streamed as it is sampled. */
  async #answerOnce(row: Row, { onText, onMessage, signal }: ChatEvents): Promise<Completion> {
    const { model, textFormat } = this.#policy;
    const { prompter, tokenizer } = textFormat;
    checkPromptLengths(textFormat, [row]);
    const reader = prompter.readReply({ promptIds: prompter.prompt(row).ids });
    const streaming: SampleSource = {
      sample: (request, events) =>
        model.sample(request, {
          ...events,
          onTokens(tokens) {
            const ids = tokens.map(({ id }) => id).filter((id) => !tokenizer.eosIds.includes(id));
            onText(reader.push(ids).delta());
          },
        }),
    };
    const completion = await this.#generate(tokenSource(streaming, textFormat), row, signal);
    const { message, delta } = reader.end();
    onText(delta);
    onMessage(message);
    return completion;
  }

  /** Each message is reported when the model has written it, or is about to read it. */
  async #playEpisode(
    episodes: Episodes,
    row: Row,
    { onText, onMessage, signal }: ChatEvents,
  ): Promise<Completion> {
    const { model, textFormat } = this.#policy;
    const responder = new TokenResponder(model, textFormat, { ...episodes.limits, int8: false });
    const reported = new Set<TranscriptMessage>();
    const report = (messages: readonly TranscriptMessage[]): void => {
      for (const message of sinceLastReply(messages).filter((one) => !reported.has(one))) {
        reported.add(message);
        onMessage(message);
      }
    };
    const watched: Responder = {
      batches: true,
      release: (ended) => responder.release(ended),
      async answer(questions, sampling) {
        // An environment may open with words of its own.
        for (const { request, earlier } of questions)
          if (earlier.length > 0 || episodes.key === "environment") report(request.messages);
        const answers = await responder.answer(questions, sampling);
        for (const { message } of answers.filter((answer) => "message" in answer)) {
          onText({ reasoning: message.reasoning_content ?? "", content: message.content });
          onMessage(message);
        }
        return answers;
      },
    };
    const completion = await this.#generate(episodes.against(watched), row, signal);
    if (completion.episode?.turns.length) report(completion.episode.messages);
    return completion;
  }

  async #generate(source: Source, row: Row, signal: AbortSignal): Promise<Completion> {
    const { maxTokens, temperature, seed } = this.settings;
    const completions: Completion[] = [];
    await source.generate([{ row, seeds: [deriveSeed(seed, "chat", this.#asked++)] }], {
      maxTokens,
      temperature,
      signal,
      onCompletion: (_request, _seed, completion) => completions.push(completion),
    });
    signal.throwIfAborted();
    return at(completions, 0);
  }
}
