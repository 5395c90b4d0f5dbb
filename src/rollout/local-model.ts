// A frozen model that runs in this process.

import type { Reporter } from "../base/progress.js";
import { announcer, downloadEvents } from "../base/progress.js";
import type { EpisodeSettings } from "../config/episodes.js";
import { Model } from "../engine/model.js";
import { inspectDevice } from "../engine/start.js";
import type { ModelFiles } from "../model/source.js";
import { hashWeights } from "../store/content-hashes.js";
import { findModel, rememberedPrompt } from "../store/find-model.js";
import type { DeviceSettings } from "../tensor/device.js";
import type { TextFormat } from "../text/prompt.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { LazyEpisodes } from "./episodes/lazy-episodes.js";
import { checkPromptLengths, loadTextFormat } from "./text-format.js";
import { tokenSource } from "./token-source.js";
import type { GenerateOptions, GroupRequest, NamedSource } from "./types.js";

export type LocalSettings = { model: string; revision?: string; scalarHead?: boolean } & PromptSettings &
  EpisodeSettings &
  Partial<DeviceSettings>;

/** A frozen model, ready to answer. Whoever opened it closes `model`. */
export interface Policy {
  model: Model;
  textFormat: TextFormat;
  /** A run's own, with the caller's laid over them. */
  prompt: PromptSettings;
}

export class LocalSource implements NamedSource {
  readonly name: string;
  readonly #files: ModelFiles;
  readonly #settings: LocalSettings;
  readonly #reporter: Reporter;
  readonly #episodes: LazyEpisodes;
  #textFormat?: TextFormat;
  #weightsHash?: Promise<string>;
  #model?: Promise<Model>;

  private constructor(files: ModelFiles, settings: LocalSettings, reporter: Reporter) {
    this.name = settings.model;
    this.#files = files;
    this.#settings = settings;
    this.#reporter = reporter;
    this.#episodes = new LazyEpisodes(settings, reporter);
  }

  /** Finds or downloads the model's files, without loading them. */
  static async find(settings: LocalSettings, reporter: Reporter): Promise<LocalSource> {
    const files = await findModel(settings.model, {
      ...downloadEvents(reporter),
      revision: settings.revision,
    });
    return new LocalSource(files, settings, reporter);
  }

  get textFormat(): TextFormat {
    this.#textFormat ??= loadTextFormat(this.#files, promptSettingsOf(this.#settings));
    return this.#textFormat;
  }

  async identity(): Promise<string> {
    this.#weightsHash ??= hashWeights(this.#files);
    const { device = "auto", precision: asked = "auto", threads } = this.#settings;
    const { precision } =
      asked === "auto"
        ? await inspectDevice({ device, precision: asked, threads }, announcer(this.#reporter))
        : { precision: asked };
    return `weights ${await this.#weightsHash}${precision === "fp32" ? "" : ` in ${precision}`}${this.#episodes.identity}`;
  }

  /** Loads the model if need be. */
  async open(): Promise<Policy> {
    const { textFormat } = this;
    const { scalarHead, device, threads, precision } = this.#settings;
    const onProgress = announcer(this.#reporter);
    this.#model ??= Model.open({
      files: this.#files,
      scalarHead,
      device,
      threads,
      precision,
      onProgress,
      onWarning: this.#reporter.onWarning,
    });
    return { model: await this.#model, textFormat, prompt: promptSettingsOf(this.#settings) };
  }

  async generate(requests: readonly GroupRequest[], options: GenerateOptions): Promise<void> {
    const episodes = await this.#episodes.open();
    if (!episodes) {
      checkPromptLengths(
        this.textFormat,
        requests.map(({ row }) => row),
      );
    }
    const { model, textFormat } = await this.open();
    await tokenSource(model, textFormat, { episodes }).generate(requests, options);
  }

  async close(): Promise<void> {
    await this.#episodes.close();
    const opened = await this.#model?.catch(() => undefined);
    this.#model = undefined;
    await opened?.close();
  }
}

/** Loads a model under the prompt settings that it was trained with, and any of the caller's over them. */
export async function openPolicy(settings: LocalSettings, reporter: Reporter = {}): Promise<Policy> {
  const prompt = { ...rememberedPrompt(settings.model), ...promptSettingsOf(settings) };
  return (await LocalSource.find({ ...settings, ...prompt }, reporter)).open();
}
