import { createHash } from "node:crypto";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

type Files = Record<string, string | Buffer>;

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}

/**
 * One repository, `acme/thing`, on loopback. As on the real hub, a large file (here, one over 1,000 bytes)
 * redirects to a second server and a small one within the first. A `mirror` answers directly, with no API.
 */
export async function mockHub(files: Files, { card = undefined as unknown, mirror = false } = {}) {
  const state = {
    files,
    commit: "a".repeat(40),
    requests: [] as { server: string; method?: string; url?: string; range?: string; token?: string }[],
    /** Returns true if it has answered the request itself. */
    intercept: (_request: IncomingMessage, _response: ServerResponse): boolean => false,
  };
  const record = (server: string, request: IncomingMessage, response: ServerResponse) => {
    const { method, url, headers } = request;
    state.requests.push({ server, method, url, range: headers.range, token: headers.authorization });
    return state.intercept(request, response);
  };
  const contentOf = (name: string) => Buffer.from(state.files[decodeURIComponent(name)] ?? "");
  const send = (name: string, request: IncomingMessage, response: ServerResponse) => {
    const content = contentOf(name);
    const start = Number(/\d+/.exec(request.headers.range ?? "")?.[0] ?? 0);
    if (start > 0)
      response.setHeader("content-range", `bytes ${start}-${content.length - 1}/${content.length}`);
    response.writeHead(start > 0 ? 206 : 200, { "content-length": content.length - start });
    response.end(content.subarray(start));
  };

  const storage = await listen((request, response) => {
    if (!record("storage", request, response)) send(request.url?.slice(1) ?? "", request, response);
  });
  const hub = await listen((request, response) => {
    if (record("hub", request, response)) return;
    const fail = (status: number, code: string) =>
      void response.writeHead(status, mirror ? {} : { "x-error-code": code }).end();
    const url = request.url ?? "";
    if (url.startsWith("/small/")) return send(url.slice("/small/".length), request, response);
    const [, route, revision, name = ""] = /acme\/thing\/(resolve|revision)\/([^/]+)\/?(.*)/.exec(url) ?? [];
    if (!route || (mirror && route === "revision")) return fail(401, "RepoNotFound");
    if (revision !== "main" && revision !== state.commit) return fail(404, "RevisionNotFound");
    if (route === "revision") {
      const siblings = Object.keys(state.files).map((rfilename) => ({ rfilename }));
      return void response.end(JSON.stringify({ sha: state.commit, siblings, cardData: card }));
    }
    const exists = decodeURIComponent(name) in state.files;
    if (exists || !mirror) response.setHeader("x-repo-commit", state.commit);
    if (!exists) return fail(404, "EntryNotFound");
    const content = contentOf(name);
    const large = content.length > 1000;
    const hash = large ? createHash("sha256") : createHash("sha1").update(`blob ${content.length}\0`);
    response.setHeader(mirror ? "etag" : "x-linked-etag", `"${hash.update(content).digest("hex")}"`);
    if (mirror) return send(name, request, response);
    if (large) response.setHeader("x-linked-size", content.length);
    response
      .writeHead(large ? 302 : 307, { location: large ? `${storage.url}/${name}` : `/small/${name}` })
      .end();
  });
  return Object.assign(state, hub);
}
