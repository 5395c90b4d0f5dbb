// The environment variables of Python's huggingface_hub, with the same meanings and defaults.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { InputError } from "../base/errors.js";
import type { Proxies } from "../base/http.js";
import { readProxies } from "../base/http.js";

export interface HubSettings {
  cache: string;
  /** With no slash at its end. */
  endpoint: string;
  token: string | undefined;
  offline: boolean;
  proxies: Proxies;
  /** How long to wait for an answer about a file, in milliseconds. */
  answerTimeout: number;
  /** How long a download may stall, in milliseconds. */
  stallTimeout: number;
}

const longestTimer = 2 ** 31 - 1;

function expandHome(path: string): string {
  return resolve(path.replace(/^~(?=$|\/)/, () => homedir()));
}

function isOn(value: string | undefined): boolean {
  return /^(1|on|yes|true)$/i.test(value ?? "");
}

function milliseconds(seconds: string | undefined, fallback: number): number {
  return Math.min(1000 * (Number(seconds) > 0 ? Number(seconds) : fallback), longestTimer);
}

function readToken(env: NodeJS.ProcessEnv, home: string): string | undefined {
  let token = env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN;
  try {
    token ||= readFileSync(expandHome(env.HF_TOKEN_PATH || join(home, "token")), "utf8");
  } catch {
    return undefined;
  }
  token = token.trim();
  // `fetch` would quote an invalid header value in its error.
  if (/[^!-~]/.test(token)) {
    throw new InputError(
      "The hub token holds spaces or unusual characters. Check HF_TOKEN or the token file.",
    );
  }
  return token || undefined;
}

function readEndpoint(env: NodeJS.ProcessEnv): string {
  const endpoint = (env.HF_ENDPOINT || "https://huggingface.co").trim().replace(/\/+$/, "");
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(endpoint) || !URL.canParse(endpoint)) {
    throw new InputError(
      "HF_ENDPOINT must be an http:// or https:// address, with no user name or password.",
    );
  }
  return endpoint;
}

export function hubSettings(env: NodeJS.ProcessEnv): HubSettings {
  const home = expandHome(env.HF_HOME || join(env.XDG_CACHE_HOME || "~/.cache", "huggingface"));
  const offline = isOn(env.HF_HUB_OFFLINE) || isOn(env.TRANSFORMERS_OFFLINE);
  return {
    cache: expandHome(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, "hub")),
    endpoint: readEndpoint(env),
    token: readToken(env, home),
    offline,
    proxies: readProxies(offline ? {} : env),
    answerTimeout: milliseconds(env.HF_HUB_ETAG_TIMEOUT, 10),
    stallTimeout: milliseconds(env.HF_HUB_DOWNLOAD_TIMEOUT, 30),
  };
}
