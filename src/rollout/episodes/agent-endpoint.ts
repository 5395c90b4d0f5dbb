// The user's own agent. It calls an OpenAI-compatible endpoint on loopback, which records each call under the
// episode that the API key names. The run sets the temperature, whatever the agent asks for.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { z } from "zod";
import type { OnClose } from "../../base/clean-up.js";
import { messageOf, parseInput } from "../../base/errors.js";
import { sha256 } from "../../base/json.js";
import { isLoopbackHostHeader } from "../../base/loopback.js";
import { isRecord, pick } from "../../base/objects.js";
import type { Reporter } from "../../base/progress.js";
import type { Agent, AgentInput } from "../../config/agent-types.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import { chatResponse, conversationShape, offeredTools, usageOf } from "../../text/openai-wire.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import { stopStrings } from "../../text/stop.js";
import { untilAborted } from "./clock.js";
import type { Driver, LiveEpisode } from "./live-episode.js";
import { openingOf } from "./loop.js";
import { cutResult } from "./toolbox.js";
import type { ChatRequest, Reply } from "./types.js";

const model = "policy";
const stopString = z.string().min(1);

const bodySchema = z.object({
  ...conversationShape,
  stream: z.boolean().default(false),
  max_tokens: z.int().min(1).optional(),
  max_completion_tokens: z.int().min(1).optional(),
  stop: z.union([stopString, z.array(stopString)]).optional(),
  n: z.literal(1, "an episode's call has one reply. Make a call for each that you need.").optional(),
});

/** A request that a retry may come back for. */
interface Attempt {
  reply: Promise<Reply>;
  /** Clients that are still connected, or that got the reply. */
  takers: number;
}

interface Recording {
  episode: LiveEpisode;
  /** The latest, by the hash of its body. */
  attempts: Map<string, Attempt>;
}

function refusal(status: number, message: string): Response {
  return Response.json(
    { error: { message, type: "invalid_request_error", param: null, code: null } },
    { status },
  );
}

function requestOf(body: z.output<typeof bodySchema>, { limits }: LiveEpisode): ChatRequest {
  return {
    messages: body.messages.map((message) =>
      message.role === "tool"
        ? { ...message, content: cutResult(message.content, limits.maxToolResult) }
        : message,
    ),
    tools: offeredTools(body),
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
    stop: stopStrings(body.stop),
    wire: body,
  };
}

/**
 * A retry gets the reply that its first try was given or missed, so that nothing is trained on that the agent never
 * saw. The same request is otherwise a new call, or an agent that asks again would loop.
 */
async function complete(
  { episode, attempts }: Recording,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<Response> {
  const text = await readText(incoming);
  const fields: unknown = JSON.parse(text);
  const body = parseInput(
    bodySchema,
    isRecord(fields) ? pick(fields, (_, value) => value !== null) : fields,
    "bad request",
  );
  const hash = sha256(text);
  const earlier = attempts.get(hash);
  const isRetry =
    earlier && (earlier.takers === 0 || Number(incoming.headers["x-stainless-retry-count"]) > 0);
  const attempt = isRetry ? earlier : { reply: episode.ask(requestOf(body, episode)), takers: 0 };
  attempts.set(hash, attempt);
  attempt.takers++;
  outgoing.once("close", () => {
    if (!outgoing.writableEnded) attempt.takers--;
  });
  const reply = await attempt.reply;
  episode.markSeen(reply, attempt.takers > 0);
  const usage = usageOf(reply.promptTokens ?? 0, reply.tokens ?? 0);
  return chatResponse({
    model,
    reply: reply.message,
    truncated: reply.truncated,
    usage,
    stream: body.stream,
  });
}

function route(
  recordings: Map<string, Recording>,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<Response> | Response {
  if (!isLoopbackHostHeader(incoming.headers.host))
    return refusal(403, "this endpoint answers only to loopback addresses");
  const recording = recordings.get(/^Bearer +(.*)$/i.exec(incoming.headers.authorization ?? "")?.[1] ?? "");
  if (!recording)
    return refusal(
      401,
      "no running episode has this key. Give the client the apiKey that the agent was given.",
    );
  const asked = `${incoming.method} ${incoming.url?.split("?")[0]}`;
  if (asked === "GET /v1/models")
    return Response.json({ object: "list", data: [{ id: model, object: "model" }] });
  if (asked !== "POST /v1/chat/completions")
    return refusal(
      404,
      `this endpoint has no ${asked}. Have the client use chat completions, as with useResponses: false.`,
    );
  // Clients don't retry a 400.
  return complete(recording, incoming, outgoing).catch((error: unknown) => refusal(400, messageOf(error)));
}

const unsentWarning =
  "agent: it did not send the messages that it was given, so the model is trained without examples and promptTemplate, " +
  "which serving and exports would add. Have the agent start from its messages, or remove those keys.";

/** Whether the model was asked all of `opening`, apart from the system message, which is added to every call. */
function wasSent(opening: readonly TranscriptMessage[], { messages }: LiveEpisode): boolean {
  return opening.every(
    ({ role, content }) => role === "system" || messages.some((sent) => sent.content.includes(content)),
  );
}

export async function agentDriver(
  agent: Agent,
  prompt: PromptSettings,
  reporter: Reporter,
  onClose: OnClose,
): Promise<Driver> {
  let isUnchecked = prompt.examples !== undefined || prompt.promptTemplate !== undefined;
  const recordings = new Map<string, Recording>();
  // A connection that timed out between two turns could be closed just as its client uses it.
  const server = createServer({ keepAliveTimeout: 0 }, async (incoming, outgoing) => {
    const response = await route(recordings, incoming, outgoing);
    const body = await response.text();
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(body);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  onClose(() => server.close().closeAllConnections());
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  return {
    concurrent: true,
    async run(episode) {
      const { row, signal, groupSeed: seed } = episode;
      const apiKey = `rlvr-${randomUUID()}`;
      recordings.set(apiKey, { episode, attempts: new Map() });
      try {
        const opening = openingOf(row, prompt);
        const messages = structuredClone(opening) as AgentInput["messages"];
        const result = await untilAborted(
          agent({ row, messages, baseURL, apiKey, model, seed, signal }),
          signal,
        );
        if (isUnchecked && episode.messages.length > 0) {
          isUnchecked = false;
          if (!wasSent(opening, episode)) reporter.onWarning?.(unsentWarning);
        }
        return result;
      } finally {
        recordings.delete(apiKey);
      }
    },
  };
}
