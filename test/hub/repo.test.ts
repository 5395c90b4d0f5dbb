import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { InputError, RunError } from "../../src/base/errors.js";
import { type DownloadProgress, openRepo, type RepoOptions } from "../../src/hub/repo.js";
import { hubSettings } from "../../src/hub/settings.js";
import { scratch } from "../support/cli.js";
import { mockHub } from "../support/mock-hub.js";

const weights = Buffer.from(Array.from({ length: 50_000 }, (_, index) => (index * index) % 251));
const weightsHash = createHash("sha256").update(weights).digest("hex");

async function setUp(options = {}) {
  const hub = await mockHub({ "config.json": "hello\n", "deep/model.bin": weights }, options);
  const home = scratch();
  const open = (env = {}, more: Partial<RepoOptions> = {}) =>
    openRepo({
      id: "acme/thing",
      env: { HF_HOME: home, HF_ENDPOINT: hub.url, ...env },
      retryDelay: 1,
      ...more,
    });
  const downloads = () =>
    hub.requests.filter(({ server, method }) => server === "storage" && method === "GET");
  return { hub, home, open, downloads, folder: join(home, "hub/models--acme--thing") };
}

test.each([false, true])("fills the standard cache layout (mirror: %s)", async (mirror) => {
  const { hub, open, folder } = await setUp({ mirror });
  const progress: DownloadProgress[] = [];
  const repo = await open({}, { onProgress: (event) => progress.push(event) });
  expect(repo.revision).toBe(hub.commit);
  // The name that `git hash-object` gives "hello\n".
  expect(readlinkSync(await repo.file("config.json"))).toBe(
    "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a",
  );
  const path = await repo.file("deep/model.bin");
  expect(path).toBe(join(folder, "snapshots", hub.commit, "deep/model.bin"));
  expect(readlinkSync(path)).toBe(`../../../blobs/${weightsHash}`);
  expect(readFileSync(path).equals(weights)).toBe(true);
  expect(readFileSync(join(folder, "refs/main"), "utf8")).toBe(hub.commit);
  expect(progress.at(-1)).toEqual({ file: "deep/model.bin", received: 50_000, total: 50_000 });
  expect(await repo.optionalFile("absent.json")).toBeUndefined();
  expect(existsSync(join(folder, ".no_exist", hub.commit, "absent.json"))).toBe(!mirror);
  await expect(repo.file("absent.json")).rejects.toThrow(/has no file absent.json/);
});

test("a warm cache costs one question, and a new commit fetches only what changed", async () => {
  const { hub, open, downloads } = await setUp();
  await (await open()).file("deep/model.bin");
  hub.requests.length = 0;
  await (await open()).file("deep/model.bin");
  expect(hub.requests.filter(({ url }) => url?.includes("model.bin"))).toEqual([]);

  hub.commit = "b".repeat(40);
  hub.files["config.json"] = "changed";
  const repo = await open();
  expect(readFileSync(await repo.file("config.json"), "utf8")).toBe("changed");
  expect(await repo.file("deep/model.bin")).toContain(hub.commit);
  expect(downloads()).toEqual([]);
});

test("the token goes to the hub alone, from the variable or the file", async () => {
  const { hub, home, open } = await setUp();
  writeFileSync(join(home, "token"), "from-file\n");
  await (await open()).file("deep/model.bin");
  const tokensAt = (name: string) => [
    ...new Set(hub.requests.filter(({ server }) => server === name).map(({ token }) => token)),
  ];
  expect(tokensAt("hub")).toEqual(["Bearer from-file"]);
  expect(tokensAt("storage")).toEqual([undefined]);
  await open({ HF_TOKEN: "from-variable" });
  expect(hub.requests.at(-1)?.token).toBe("Bearer from-variable");
  for (const token of ["made-up", "made-up\nbroken"]) {
    const error = await open({ HF_TOKEN: token }, { id: "acme/private" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).not.toContain("made-up");
  }
});

test("a transfer that keeps breaking off is resumed for as long as it gets further", async () => {
  const { hub, open, downloads } = await setUp();
  hub.intercept = ({ url, headers }, response) => {
    const start = Number(/\d+/.exec(headers.range ?? "")?.[0] ?? 0);
    if (url !== "/deep/model.bin" || start >= 40_000) return false;
    response.writeHead(206, { "content-range": `bytes ${start}-49999/50000` });
    response.end(weights.subarray(start, start + 5000));
    return true;
  };
  expect(readFileSync(await (await open()).file("deep/model.bin")).equals(weights)).toBe(true);
  expect(
    downloads()
      .map(({ range }) => range)
      .slice(-2),
  ).toEqual(["bytes=35000-", "bytes=40000-"]);
});

test("a later run continues a download that stalled and was cancelled", async () => {
  const { hub, open, downloads } = await setUp();
  hub.intercept = ({ url }, response) => {
    if (url !== "/deep/model.bin") return false;
    response.writeHead(200, { "content-length": weights.length }).write(weights.subarray(0, 1234));
    return true;
  };
  const stop = new AbortController();
  const repo = await open(
    {},
    { signal: stop.signal, onProgress: ({ received }) => received === 1234 && stop.abort() },
  );
  await expect(repo.file("deep/model.bin")).rejects.toThrow(/abort/i);
  hub.intercept = () => false;
  expect(readFileSync(await (await open()).file("deep/model.bin")).equals(weights)).toBe(true);
  expect(downloads().at(-1)?.range).toBe("bytes=1234-");
});

test("a stall times out, and a server that ignores Range starts the file again", async () => {
  const { hub, open, downloads } = await setUp();
  hub.intercept = ({ url }, response) => {
    if (url !== "/deep/model.bin") return false;
    if (downloads().length === 1) response.write(weights.subarray(0, 100));
    else response.end(weights);
    return true;
  };
  const path = await (await open({ HF_HUB_DOWNLOAD_TIMEOUT: "0.3" })).file("deep/model.bin");
  expect(readFileSync(path).equals(weights)).toBe(true);
});

test("damaged content never enters the cache", async () => {
  const { hub, open, folder } = await setUp();
  hub.intercept = ({ url }, response) =>
    url === "/deep/model.bin" && Boolean(response.end(Buffer.alloc(50_000)));
  await expect((await open()).file("deep/model.bin")).rejects.toThrow(/checksum/);
  expect(readdirSync(join(folder, "blobs"))).toEqual([]);
});

test("a busy server is asked again", async () => {
  const { hub, open } = await setUp();
  const statuses = [503, 429];
  hub.intercept = (_, response) =>
    statuses.length > 0 && Boolean(response.writeHead(statuses.shift() ?? 0).end());
  expect((await open()).revision).toBe(hub.commit);
});

test("a spent RateLimit is waited out", async () => {
  const { hub, open } = await setUp();
  let renewal = 0;
  hub.intercept = (_, response) => {
    renewal ||= Date.now() + 900;
    return (
      Date.now() < renewal && Boolean(response.writeHead(429, { ratelimit: '"resolvers";r=0;t=1' }).end())
    );
  };
  expect((await open()).revision).toBe(hub.commit);
});

test("downloads of one file at the same time share one transfer", async () => {
  const { open, downloads } = await setUp();
  const paths = await Promise.all([1, 2, 3].map(async () => (await open()).file("deep/model.bin")));
  expect(paths.map((path) => readFileSync(path).length)).toEqual([50_000, 50_000, 50_000]);
  expect(downloads()).toHaveLength(1);
});

test("offline, or with the hub down, the cache serves what it has", async () => {
  const { hub, open } = await setUp();
  await expect(open({ HF_HUB_OFFLINE: "1" })).rejects.toThrow(/not in the cache.*HF_HUB_OFFLINE/);
  expect(hub.requests).toEqual([]);
  const path = await (await open()).file("config.json");
  hub.requests.length = 0;
  const offline = await open({ HF_HUB_OFFLINE: "true" });
  expect(await offline.file("config.json")).toBe(path);
  expect(await offline.optionalFile("deep/model.bin")).toBeUndefined();
  await expect(offline.file("deep/model.bin")).rejects.toThrow(InputError);
  expect(hub.requests).toEqual([]);

  const down = { send: () => Promise.reject(new Error("no route")) };
  const stranded = await open({}, down);
  expect(await stranded.file("config.json")).toBe(path);
  await expect(stranded.file("deep/model.bin")).rejects.toThrow(/not in the cache.*could not be reached/);
  await expect(open({}, { ...down, id: "acme/other" })).rejects.toThrow(RunError);
});

test("requests go through HTTP_PROXY, unless NO_PROXY lists the host", async () => {
  const { hub, open } = await setUp();
  const tunnels: string[] = [];
  const proxy = createServer().on("connect", ({ url = "" }, client) => {
    tunnels.push(`http://${url}`);
    const server = connect(Number(url.split(":")[1]), "127.0.0.1", () =>
      client.write("HTTP/1.1 200 OK\r\n\r\n"),
    );
    pipeline(client, server, client, () => {});
  });
  await new Promise<void>((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void proxy.close());
  const HTTP_PROXY = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  await open({ HTTP_PROXY, NO_PROXY: "127.0.0.1" });
  expect(tunnels).toEqual([]);
  expect(readFileSync(await (await open({ HTTP_PROXY })).file("deep/model.bin")).equals(weights)).toBe(true);
  expect(tunnels).toContain(hub.url);
});

test("refusals name their cause", async () => {
  const { hub, open } = await setUp();
  await expect(open({}, { revision: "v9" })).rejects.toThrow(/no revision v9/);
  await expect(open({}, { id: "acme/other" })).rejects.toThrow(/no model acme\/other.*HF_TOKEN/);
  await expect(open({}, { id: "../thing" })).rejects.toThrow(/not a hub id/);
  await expect(open({}, { revision: "../x" })).rejects.toThrow(/not a branch/);
  await expect((await open()).file("../../outside")).rejects.toThrow(/not a valid file name/);
  hub.intercept = (_, response) => Boolean(response.writeHead(403, { "x-error-code": "GatedRepo" }).end());
  await expect(open()).rejects.toThrow(/gated. Accept its terms/);
});

test("the cache is where Python looks for it", () => {
  const home = scratch();
  expect(hubSettings({ XDG_CACHE_HOME: home }).cache).toBe(join(home, "huggingface/hub"));
  expect(hubSettings({ HF_HOME: home, HF_HUB_CACHE: join(home, "own") }).cache).toBe(join(home, "own"));
  expect(() => hubSettings({ HF_HOME: home, HF_ENDPOINT: "mirror" })).toThrow(/HF_ENDPOINT/);
});
