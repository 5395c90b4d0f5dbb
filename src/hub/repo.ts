// A model or data set on the hub, pinned to one commit, whose files are downloaded when first asked for.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import { InputError, RunError } from "../base/errors.js";
import type { Send } from "../base/http.js";
import { causeOf, HttpError, httpClient } from "../base/http.js";
import { acquireLock } from "../base/lock.js";
import { isCommit, isInnerPath, RepoCache, type RepoType } from "./cache.js";
import type { FileClient, Reply } from "./client.js";
import { persistently, request } from "./client.js";
import { downloadFile } from "./download.js";
import { type HubSettings, hubSettings } from "./settings.js";

export interface DownloadProgress {
  file: string;
  /** In bytes, with those of earlier attempts. */
  received: number;
  total: number | undefined;
}

export interface RepoOptions {
  id: string;
  type?: RepoType;
  /** A branch, tag or commit. The default is `main`. */
  revision?: string;
  onProgress?: (progress: DownloadProgress) => void;
  /** Called with a message when another process is downloading the same file. */
  onWait?: (message: string) => void;
  signal?: AbortSignal;
  send?: Send;
  env?: NodeJS.ProcessEnv;
  /** The first pause before a failed request is repeated, in milliseconds. */
  retryDelay?: number;
}

export interface Repo {
  /** The commit. */
  revision: string;
  /** The commit's folder in the cache. It holds the files asked for so far. */
  folder: string;
  /** The local path of a file that has to exist. */
  file(name: string): Promise<string>;
  optionalFile(name: string): Promise<string | undefined>;
  /** The names of all files, and the front matter of the README. */
  listing(): Promise<{ files: string[]; card: unknown }>;
}

const listingSchema = z.object({
  sha: z.string().refine(isCommit),
  siblings: z.array(z.object({ rfilename: z.string() })).default([]),
  cardData: z.unknown().optional(),
});
type Listing = z.output<typeof listingSchema>;

export function isRepoId(text: string): boolean {
  return /^(\w[\w.-]{0,95}\/)?\w[\w.-]{0,95}$/.test(text) && !/--|\.\./.test(text);
}

function parseListing(text: string | undefined): Listing | undefined {
  try {
    return listingSchema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

class HubRepo implements Repo {
  revision = "";
  readonly #options: RepoOptions;
  readonly #type: RepoType;
  readonly #wanted: string;
  readonly #client: FileClient;
  readonly #settings: HubSettings;
  readonly #cache: RepoCache;
  readonly #files = new Map<string, Promise<string | undefined>>();
  /** Why only the cache is used, if it is. */
  #offline: string | undefined;

  constructor(options: RepoOptions) {
    const settings = hubSettings(options.env ?? process.env);
    const { signal, retryDelay = 500 } = options;
    this.#options = options;
    this.#type = options.type ?? "model";
    this.#wanted = options.revision ?? "main";
    const sender = (timeoutMs: number): Send =>
      options.send ?? httpClient({ proxies: settings.proxies, timeoutMs });
    const send = { answer: sender(settings.answerTimeout), download: sender(settings.stallTimeout) };
    const { endpoint, token } = settings;
    const authorization = token && `Bearer ${token}`;
    this.#settings = settings;
    this.#client = { endpoint, authorization, setting: "HF_ENDPOINT", send, signal, retryDelay };
    this.#cache = new RepoCache(settings.cache, this.#type, options.id);
    this.#offline = settings.offline ? "HF_HUB_OFFLINE is set" : undefined;
  }

  get folder(): string {
    return this.#cache.snapshot(this.revision);
  }

  async pin(): Promise<void> {
    const cached = isCommit(this.#wanted) ? this.#wanted : this.#cache.commitOf(this.#wanted);
    if (cached === undefined) {
      if (this.#offline) throw this.#notCached(this.#options.id);
      this.revision = await persistently(this.#client, this.#options.id, () => this.#askCommit());
      return;
    }
    this.revision = cached;
    if (this.#offline || cached === this.#wanted) return;
    try {
      this.revision = await this.#askCommit();
    } catch (error) {
      this.#client.signal?.throwIfAborted();
      if (!(error instanceof RunError || error instanceof InputError)) throw error;
      this.#offline = error.message;
    }
  }

  async file(name: string): Promise<string> {
    const path = await this.optionalFile(name);
    if (path !== undefined) return path;
    if (this.#offline && !this.#cache.isKnownMissing(this.revision, name)) {
      throw this.#notCached(`${name} of ${this.#options.id}`);
    }
    throw new InputError(`${this.#options.id} has no file ${name} at revision ${this.#wanted}.`);
  }

  optionalFile(name: string): Promise<string | undefined> {
    const pending = this.#files.get(name) ?? this.#find(name).finally(() => this.#files.delete(name));
    this.#files.set(name, pending);
    return pending;
  }

  async listing(): Promise<{ files: string[]; card: unknown }> {
    let listing = parseListing(this.#cache.listing(this.revision));
    if (!listing && this.#offline) throw this.#notCached(`The list of files of ${this.#options.id}`);
    listing ??= await persistently(this.#client, this.#options.id, () => this.#askListing(this.revision));
    return { files: listing.siblings.map(({ rfilename }) => rfilename), card: listing.cardData };
  }

  async #find(name: string): Promise<string | undefined> {
    if (!isInnerPath(name)) throw new InputError(`${this.#options.id}: "${name}" is not a valid file name.`);
    const path = this.#cache.snapshot(this.revision, name);
    if (!existsSync(path)) {
      if (this.#offline || this.#cache.isKnownMissing(this.revision, name)) return undefined;
      if (!(await this.#download(name))) return undefined;
    }
    if (!this.#offline) this.#cache.saveRef(this.#wanted, this.revision);
    return path;
  }

  /** False if the commit has no such file. */
  async #download(name: string): Promise<boolean> {
    const what = `${name} of ${this.#options.id}`;
    const path = this.#pathOf(this.revision, name);
    const reply = await persistently(this.#client, what, () => this.#head(path));
    const { status, ok, headers } = reply.response;
    if (status === 404 && (reply.header("x-error-code") ?? "EntryNotFound") === "EntryNotFound") {
      // A mirror's bare 404 may only mean that the mirror lacks the file, so it is not remembered.
      const confirmed = reply.header("x-error-code") ?? reply.header("x-repo-commit");
      if (confirmed) this.#cache.saveMissing(this.revision, name);
      return false;
    }
    if (status >= 400) throw this.#refusal(reply);

    const tag = (reply.header("x-linked-etag") ?? headers.get("etag") ?? "").replace(/^W\/|"/g, "");
    const isHash = /^[0-9a-f]{32,64}$/.test(tag);
    const etag = isHash ? tag : `path-${createHash("sha1").update(path).digest("hex")}`;
    const plain = ok && (headers.get("content-encoding") ?? "identity") === "identity";
    const size =
      Number(reply.header("x-linked-size") ?? (plain && headers.get("content-length"))) || undefined;
    const target = this.#cache.blob(etag);
    const partial = this.#cache.partial(etag);
    const onBytes = (received: number): void =>
      this.#options.onProgress?.({ file: name, received, total: size });

    mkdirSync(dirname(target), { recursive: true });
    const { onWait, signal } = this.#options;
    const release = await acquireLock(this.#cache.lock(etag), {
      wait: true,
      onWait: (holder) => onWait?.(`${what} is being downloaded by ${holder}`),
      signal,
    });
    try {
      const download = { what, path, etag, size, partial, target, onBytes };
      if (!existsSync(target)) await downloadFile(this.#client, download);
      this.#cache.link(this.revision, name, etag);
    } finally {
      release();
    }
    return true;
  }

  /** Any file's answer names the commit. The API is asked only if needed, since mirrors may lack it. */
  async #askCommit(): Promise<string> {
    const usualFile = this.#type === "model" ? "config.json" : "README.md";
    const reply = await this.#head(this.#pathOf(this.#wanted, usualFile));
    const commit = reply.header("x-repo-commit");
    return isCommit(commit) ? commit : (await this.#askListing(this.#wanted)).sha;
  }

  async #askListing(revision: string): Promise<Listing> {
    const path = `api/${this.#type}s/${this.#options.id}/revision/${encodeURIComponent(revision)}`;
    const reply = await request(this.#client, path, { method: "GET", kind: "download" });

    const text = await reply.response.text().catch((error: unknown) => {
      throw new HttpError(`the transfer broke off (${causeOf(error)})`);
    });
    if (!reply.response.ok) throw this.#refusal(reply);
    const listing = parseListing(text);
    if (!listing) throw new RunError(`${this.#host} does not answer as a model hub does. Check HF_ENDPOINT.`);
    this.#cache.saveListing(listing.sha, text);
    return listing;
  }

  #head(path: string): Promise<Reply> {
    return request(this.#client, path, { method: "HEAD", kind: "answer" });
  }

  #pathOf(revision: string, name: string): string {
    const prefix = this.#type === "dataset" ? "datasets/" : "";
    const file = name.split("/").map(encodeURIComponent).join("/");
    return `${prefix}${this.#options.id}/resolve/${encodeURIComponent(revision)}/${file}`;
  }

  get #host(): string {
    return new URL(this.#settings.endpoint).host;
  }

  #notCached(what: string): Error {
    const { cache, offline } = this.#settings;
    const message = `${what} is not in the cache at ${cache}, and ${this.#offline}`;
    return offline ? new InputError(`${message}. Unset it to download.`) : new RunError(message);
  }

  #refusal(reply: Reply): InputError {
    const { id } = this.#options;
    const code = reply.header("x-error-code");
    const token = this.#settings.token ? "check that your token may read it" : "set HF_TOKEN";
    if (code === "RevisionNotFound") return new InputError(`${id} has no revision ${this.#wanted}.`);
    if (code === "GatedRepo") {
      return new InputError(`${id} is gated. Accept its terms on its page at ${this.#host}, and ${token}.`);
    }
    const kind = this.#type === "model" ? "model" : "data set";
    return new InputError(
      `${this.#host} has no ${kind} ${id} that you may read (status ${reply.response.status}). ` +
        `Check the name; if it is private or gated, ${token}.`,
    );
  }
}

/** Finds the commit that a revision names. If the hub can't be reached, the cached commit is used. */
export async function openRepo(options: RepoOptions): Promise<Repo> {
  const { id, revision = "main" } = options;
  if (!isRepoId(id)) throw new InputError(`"${id}" is not a hub id, which looks like owner/name.`);
  if (!isInnerPath(revision)) throw new InputError(`${id}: "${revision}" is not a branch, tag or commit.`);
  const repo = new HubRepo(options);
  await repo.pin();
  return repo;
}
