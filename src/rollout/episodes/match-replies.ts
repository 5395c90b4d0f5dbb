// Finds the model's own replies in a conversation that a client sent back. Clients rewrite arguments and drop
// reasoning, but all keep a call's id. A reply with no call is known by its text.

import type { TranscriptMessage } from "../../data/transcript.js";
import type { Exchange, Reply } from "./types.js";

function isSameReply(message: TranscriptMessage, { message: reply }: Reply): boolean {
  if (message.role !== "assistant") return false;
  const ids = message.tool_calls?.map(({ id }) => id) ?? [];
  if (reply.tool_calls) return reply.tool_calls.some(({ id }) => ids.includes(id));
  return ids.length === 0 && message.content.trim() === reply.content.trim();
}

/** For each message, the reply that it is, if any. Different ids can have the same text, so a reply's place counts first. */
export function matchReplies(
  messages: readonly TranscriptMessage[],
  exchanges: readonly Exchange[],
): (Reply | undefined)[] {
  const matched: (Reply | undefined)[] = messages.map(() => undefined);
  for (const anyPlace of [false, true]) {
    for (const [place, message] of messages.entries()) {
      matched[place] ??= exchanges.findLast(
        ({ request, reply }) =>
          (anyPlace || request.messages.length === place) &&
          !matched.includes(reply) &&
          isSameReply(message, reply),
      )?.reply;
    }
  }
  return matched;
}
