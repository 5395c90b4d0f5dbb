import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * An OpenAI-compatible server on loopback, for one test. `answer` gets `{ question, start, body, headers }` and
 * returns the text that follows `start`, or `{ status, error }`. A word is a token.
 */
export async function mockEndpoint(answer, { models = ["mock"], software = undefined } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const send = (status, reply) => response.writeHead(status).end(JSON.stringify(reply));
    if (request.url === "/v1/models")
      return send(200, { data: models.map((id) => ({ id, owned_by: software })) });
    const body = (await json(request)) as Record<string, never>;
    const { messages = [], prompt, max_tokens: cap, model } = body;
    const asked = {
      question: prompt ?? messages.findLast(({ role }) => role === "user").content,
      start: messages.at(-1)?.role === "assistant" ? messages.at(-1).content : "",
      body,
      headers: request.headers,
    };
    requests.push(asked);
    const reply = await answer(asked);
    if (reply.status) return send(reply.status, { error: reply.error });
    const words = (reply.text ?? reply).match(/\s*\S+/g) ?? [];
    const text = words.slice(0, cap).join("");
    const choice = prompt === undefined ? { message: { content: text, ...reply.message } } : { text };
    send(200, {
      model: reply.model ?? model,
      choices: [{ ...choice, finish_reason: words.length > cap ? "length" : "stop" }],
      usage: { completion_tokens: Math.min(cap, words.length) },
    });
  });
  const start = (port) => once(server.listen(port, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  await start(0);
  const { port } = server.address() as AddressInfo;
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${port}/v1`, requests, stop, restart: () => start(port) };
}
