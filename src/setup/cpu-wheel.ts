// Takes LibTorch out of PyTorch's CPU wheel for Linux x64 with Node alone. The wheel is known by its hash, so it
// may come from any folder or mirror.

import { createWriteStream, existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { InputError, RunError } from "../base/errors.js";
import { httpClient, proxiesFor } from "../base/http.js";
import { cachePath } from "../base/paths.js";
import { type FileClient, persistently, request } from "../hub/client.js";
import { downloadFile, matchesEtag } from "../hub/download.js";
import type { Build } from "./gpu.js";
import type { OnProgress } from "./programs.js";

export interface Wheel {
  name: string;
  bytes: number;
  sha256: string;
}

/** Its libraries are the same in every Python's wheel. */
export const cpuWheel: Wheel = {
  name: "torch-2.13.0+cpu-cp311-cp311-manylinux_2_28_x86_64.whl",
  bytes: 191_794_682,
  sha256: "6746dbcbeb526eb61330b76b41ff1b4eb848951103a892eeb080dfa2b264667b",
};

export const hasCpuWheel = process.platform === "linux" && process.arch === "x64";

/** The headers, and the libraries that the addon needs. */
const wantedEntries = /^torch\/(include\/.*[^/]|lib\/lib(torch_cpu|c10|gomp)[^/]*)$/;

export function pytorchIndex(build: Build): string {
  return `https://download.pytorch.org/whl/${build}`;
}

/** pip parts the places in PIP_FIND_LINKS with spaces. One folder whose name has spaces works too. */
export function findLocalWheel({ name }: Wheel): string | undefined {
  const setting = process.env.PIP_FIND_LINKS ?? "";
  const folders = [setting, ...setting.split(/\s+/)]
    .filter(Boolean)
    .map((place) => (place.startsWith("file:") ? fileURLToPath(place) : place));
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

function indexClient(): FileClient {
  const setting = "RLVR_TORCH_INDEX";
  const address = process.env[setting] || pytorchIndex("cpu");
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new InputError(`${setting} must be the http:// or https:// address of a package index.`);
  const { origin, hostname, pathname, username, password } = new URL(address);
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
  const send = httpClient({
    proxies: proxiesFor(hostname),
    timeoutMs: 30_000,
  });
  return {
    endpoint: origin + pathname.replace(/\/+$/, ""),
    authorization: username ? `Basic ${login}` : undefined,
    setting,
    send: { answer: send, download: send },
    signal: undefined,
    retryDelay: 250,
  };
}

/** An index lists a package's files on a page of links. A plain folder of wheels has no such page. */
async function addressOf({ name }: Wheel, client: FileClient): Promise<string> {
  const { response } = await persistently(client, name, () =>
    request(client, "torch/", { method: "GET", kind: "answer" }),
  );
  const links = [...(await response.text()).matchAll(/href="([^"#]+)/g)].map(([, link = ""]) => link);
  const link = links.find((one) => one.replace(/%2B/gi, "+").split("/").at(-1) === name);
  return link ? new URL(link, response.url).href : encodeURIComponent(name);
}

/** A download that breaks off goes on from where it stopped, also in a later set-up. */
export async function downloadWheel(wheel: Wheel, target: string, onProgress: OnProgress): Promise<void> {
  const client = indexClient();
  onProgress(`Downloading ${wheel.name} from ${client.endpoint} (about ${Math.round(wheel.bytes / 1e6)} MB)`);
  await downloadFile(client, {
    what: wheel.name,
    path: await addressOf(wheel, client),
    etag: wheel.sha256,
    size: wheel.bytes,
    partial: cachePath(`${wheel.name}.partial`),
    target,
    onBytes() {},
  });
}

/** Writes LibTorch's `include/` and `lib/` into `target`/torch. */
export async function unpackCpuWheel(
  target: string,
  onProgress: OnProgress,
  wheel = cpuWheel,
): Promise<void> {
  const local = findLocalWheel(wheel);
  const downloaded = join(target, wheel.name);
  if (!local) await downloadWheel(wheel, downloaded, onProgress);
  else if (!(await matchesEtag(local, wheel.sha256)))
    throw new RunError(`${local} is not PyTorch's own file: its SHA-256 differs. Download it again.`);
  onProgress(`Unpacking ${local ?? wheel.name}`);
  const { openPromise } = await import("yauzl");
  const archive = await openPromise(local ?? downloaded);
  for await (const entry of archive.eachEntry()) {
    if (!wantedEntries.test(entry.fileName)) continue;
    const file = join(target, entry.fileName);
    mkdirSync(dirname(file), { recursive: true });
    await pipeline(await archive.openReadStreamPromise(entry), createWriteStream(file));
  }
  rmSync(downloaded, { force: true });
}
