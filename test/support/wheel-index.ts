import { listen } from "./mock-hub.js";

/** A package index on loopback with one wheel of torch, until the test ends. A first transfer stops at `breakAt`. */
export async function serveIndex(name: string, bytes: Buffer, { breakAt = 0 } = {}) {
  const requests = [];
  const path = `/files/${encodeURIComponent(name)}`;
  const { url } = await listen((request, response) => {
    requests.push(request);
    if (request.url === "/simple/torch/") return response.end(`<a href="../..${path}#sha256=0">${name}</a>`);
    if (request.url !== path) return response.writeHead(404).end();
    const start = Number(/\d+/.exec(request.headers.range ?? "")?.[0] ?? 0);
    const range = start > 0 && { "content-range": `bytes ${start}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(range ? 206 : 200, { "content-length": bytes.length - start, ...range });
    if (range || !breakAt) return response.end(bytes.subarray(start));
    response.write(bytes.subarray(0, breakAt), () => setTimeout(() => response.destroy(), 100));
  });
  return { url: `${url}/simple`, requests };
}
