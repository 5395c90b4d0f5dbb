// Brings one file's bytes to the disk: resumed where an earlier attempt stopped, and checked before use.
import { createHash } from "node:crypto";
import { createReadStream, renameSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { RunError } from "../base/errors.js";
import { syncPath } from "../base/files.js";
import { causeOf, HttpError } from "../base/http.js";
import type { FileClient, Reply } from "./client.js";
import { persistently, request } from "./client.js";

export interface Download {
  /** The file, as messages name it. */
  what: string;
  /** Its path under the client's endpoint, or its whole address. */
  path: string;
  etag: string;
  size: number | undefined;
  partial: string;
  target: string;
  onBytes(received: number): void;
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** The hub's etag is the SHA-256 of a large file, and git's SHA-1 of a small one. Mirrors may use others. */
export async function matchesEtag(path: string, etag: string): Promise<boolean> {
  const hashes = /^[0-9a-f]{64}$/.test(etag)
    ? [createHash("sha256")]
    : /^[0-9a-f]{40}$/.test(etag)
      ? [createHash("sha1").update(`blob ${sizeOf(path)}\0`), createHash("sha1")]
      : [];
  if (hashes.length === 0) return true;
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) {
    for (const hash of hashes) hash.update(chunk);
  }
  return hashes.some((hash) => hash.digest("hex") === etag);
}

/** Writes a body from `start` on. Returns why it broke off, if it did. Failures of the disk are thrown. */
async function saveBody(reply: Reply, download: Download, start: number): Promise<string | undefined> {
  const reader = reply.response.body?.getReader();
  const file = await open(download.partial, start > 0 ? "a" : "w");
  try {
    for (let received = start; reader; ) {
      const chunk = await reader.read().catch(causeOf);
      if (typeof chunk === "string") return chunk;
      if (chunk.done) break;

      await file.appendFile(chunk.value);
      received += chunk.value.length;
      if (received > (download.size ?? Infinity)) break;
      download.onBytes(received);
    }
    return undefined;
  } finally {
    reader?.releaseLock();
    await file.close();
  }
}

async function fetchRest(client: FileClient, download: Download): Promise<string | undefined> {
  const had = sizeOf(download.partial);
  const reply = await request(client, download.path, {
    method: "GET",
    kind: "download",
    headers: had > 0 ? { range: `bytes=${had}-` } : {},
  });
  try {
    const { status, headers } = reply.response;
    if (status === 200) return await saveBody(reply, download, 0);
    if (status === 206 && headers.get("content-range")?.startsWith(`bytes ${had}-`)) {
      return await saveBody(reply, download, had);
    }
    if (status !== 206 && status !== 416) {
      throw new RunError(
        `${download.what} could not be downloaded: the server answered with status ${status}.`,
      );
    }
    rmSync(download.partial, { force: true });
    return "the server could not resume";
  } finally {
    await reply.response.body?.cancel().catch(() => {});
  }
}

/** The caller holds the file's lock. */
export async function downloadFile(client: FileClient, download: Download): Promise<void> {
  const { partial, size } = download;
  // Only bytes beyond the furthest so far count as progress, or a file that is always damaged would loop.
  let furthest = sizeOf(partial);
  await persistently(client, download.what, async () => {
    const had = sizeOf(partial);
    download.onBytes(had);
    const broken = had > 0 && had >= (size ?? Infinity) ? undefined : await fetchRest(client, download);
    const received = sizeOf(partial);
    const advanced = received > furthest;
    furthest = Math.max(furthest, received);
    if (broken !== undefined || received < (size ?? 0)) {
      throw new HttpError(`the transfer broke off (${broken ?? "too few bytes"})`, undefined, advanced);
    }
    if (received !== (size ?? received) || !(await matchesEtag(partial, download.etag))) {
      rmSync(partial);
      throw new HttpError("its content does not match its checksum");
    }
  });
  syncPath(partial);
  renameSync(partial, download.target);
}
