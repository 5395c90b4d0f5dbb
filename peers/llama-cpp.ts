import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, fetch } from "undici";
import { cachePath } from "../src/base/paths.js";

function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
}

/** One of llama.cpp's programs, such as `llama-server`: from PATH, or else conda-forge's CPU build in the cache. */
export function llamaBin(name: string): string {
  const folder = cachePath("llama.cpp");
  const cached = join(folder, "bin", name);
  const found = onPath(name) ?? (existsSync(cached) ? cached : undefined);
  if (found) return found;
  const install = ["create", "--quiet", "--yes", "-p", folder, "-c", "conda-forge", "llama.cpp=*=cpu*"];
  if (!onPath("micromamba")) {
    throw new Error(
      `${name} was not found. Put llama.cpp on PATH, or install micromamba so that it can be fetched.`,
    );
  }
  console.error(`Installing llama.cpp into ${folder}`);
  execFileSync("micromamba", install, { stdio: ["ignore", 2, 2] });
  if (!existsSync(cached)) throw new Error(`conda-forge's llama.cpp has no program named ${name}`);
  return cached;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A reply may take longer than the five minutes that fetch waits by default. */
const patient = new Agent({ headersTimeout: 0 });

export interface LlamaServer {
  url: string;
  post<Reply>(path: string, body: object): Promise<Reply>;
  close(): Promise<void>;
}

/** llama-server on loopback, on one thread unless `args` say otherwise. Resolves once the model is loaded. */
export async function startLlamaServer(
  gguf: string,
  args: string[] = [],
  wantedPort?: string,
): Promise<LlamaServer> {
  const port = wantedPort ?? String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const flags = ["--model", gguf, "--host", "127.0.0.1", "--port", port, "--threads", "1", "--no-warmup"];
  const child = spawn(llamaBin("llama-server"), [...flags, ...args], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "close");
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode) throw new Error(`llama-server stopped:\n${log}`);
    await sleep(50);
  }
  return {
    url,
    async post<Reply>(path: string, body: object): Promise<Reply> {
      const response = await fetch(url + path, {
        method: "POST",
        body: JSON.stringify(body),
        dispatcher: patient,
      });
      if (!response.ok) throw new Error(`llama-server ${path}: ${await response.text()}`);
      return (await response.json()) as Reply;
    },
    async close() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
