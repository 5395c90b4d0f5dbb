import { InputError, parseInput } from "../base/errors.js";
import { withoutUndefined } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import { episodeSettingsOf } from "../config/episodes.js";
import type { SharedSettings } from "../config/measuring.js";
import { serverSchema } from "../config/measuring.js";
import { isRun } from "../store/run-reader.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { LocalSource } from "./local-model.js";
import { RemoteSource } from "./remote-source.js";
import type { NamedSource } from "./types.js";

export function isUrl(name: unknown): name is string {
  return typeof name === "string" && /^https?:\/\//i.test(name);
}

/** Finds the model or the server that the settings name, without loading or calling it. */
export async function findSource(settings: SharedSettings, reporter: Reporter): Promise<NamedSource> {
  const { model, apiKeyEnv } = settings;
  const endpoint = settings.endpoint ?? (isUrl(model) ? model : undefined);
  if (endpoint === undefined) {
    if (model !== undefined) return LocalSource.find({ ...settings, model }, reporter);
    throw new InputError("model: name a hub id, a folder or a run with --model, or a server with --endpoint");
  }
  // Beside an endpoint, a run only lends its settings.
  const name = model === undefined || isUrl(model) || isRun(model) ? undefined : model;
  const given = typeof endpoint === "string" ? { url: endpoint } : withoutUndefined(endpoint);
  const server = parseInput(serverSchema, { model: name, apiKeyEnv, ...given }, "endpoint");
  return new RemoteSource(
    server,
    { ...promptSettingsOf(settings), ...episodeSettingsOf(settings) },
    reporter,
  );
}
