// The episodes of a named model or server, which start no tool and no server until the first is played.

import { CleanUps } from "../../base/clean-up.js";
import type { Reporter } from "../../base/progress.js";
import { episodePrint, hashOf } from "../../config/content.js";
import { agentKeyOf, type EpisodeSettings } from "../../config/episodes.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import { Episodes } from "./episodes.js";

export class LazyEpisodes {
  readonly #settings: EpisodeSettings & PromptSettings;
  readonly #reporter: Reporter;
  readonly #cleanUps = new CleanUps();
  #opening: Promise<Episodes | undefined> | undefined;

  constructor(settings: EpisodeSettings & PromptSettings, reporter: Reporter) {
    this.#settings = settings;
    this.#reporter = reporter;
  }

  /** What they add to a source's identity. Empty if the settings make none. */
  get identity(): string {
    const print = episodePrint(this.#settings);
    return print ? `, under ${agentKeyOf(this.#settings)} #${hashOf(print).slice(0, 16)}` : "";
  }

  open(): Promise<Episodes | undefined> {
    this.#opening ??= Episodes.open(this.#settings, this.#reporter, this.#cleanUps.add);
    return this.#opening;
  }

  /** A later `open` starts them again. */
  close(): Promise<void> {
    this.#opening = undefined;
    return this.#cleanUps.run();
  }
}
