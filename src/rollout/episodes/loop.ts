// Our own agent: the loop over a session. Plain `tools` are a session that has nothing else.

import { z } from "zod";
import { messageOf, parseInput } from "../../base/errors.js";
import type { Session } from "../../config/agent-types.js";
import { systemOf } from "../../data/context.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import type { Row } from "../../data/types.js";
import { messagesOf, type PromptSettings, withSystem } from "../../text/prompt-settings.js";
import { untilAborted, withTimeLimit } from "./clock.js";
import { type Driver, type LiveEpisode, Refusal } from "./live-episode.js";
import { Toolbox } from "./toolbox.js";
import type { Reply } from "./types.js";

export interface OwnSession extends Session {
  /** Tools that were made ready once, in place of `tools`. */
  toolbox?: Toolbox;
  /** Asked after a turn's tool calls, where a call is itself a step. */
  afterCalls?(): { reward: number | undefined; done: boolean };
}

export type StartSession = (episode: LiveEpisode) => OwnSession | Promise<OwnSession>;

const messagesSchema = z.array(z.looseObject({ role: z.string(), content: z.string() })).optional();
const sessionSchema = z.object({ messages: messagesSchema });
const outcomeSchema = z.strictObject({
  messages: messagesSchema,
  reward: z.number().nullish(),
  done: z.boolean().optional(),
});

/** The system message, the examples and the row's prompt, if it has one. */
export function openingOf(row: Row, prompt: PromptSettings): TranscriptMessage[] {
  return row.prompt === undefined && prompt.promptTemplate === undefined
    ? withSystem([], prompt)
    : messagesOf(row, prompt);
}

function firstMessages(session: Session, row: Row, prompt: PromptSettings): TranscriptMessage[] {
  const { messages } = parseInput(sessionSchema, session, "the environment's session");
  const opening = messages
    ? messagesOf({ prompt: messages, system: systemOf(row) }, { ...prompt, promptTemplate: undefined })
    : openingOf(row, prompt);
  if (opening.length === 0) throw new Error("the row has no prompt, and the session gives no messages");
  return opening;
}

/** Calls run in the order written, since one may depend on the one before. Resolves to whether the episode is done. */
async function answerCalls(
  episode: LiveEpisode,
  session: OwnSession,
  toolbox: Toolbox,
  reply: Reply,
): Promise<boolean> {
  for (const call of reply.message.tool_calls ?? []) {
    const content = await toolbox.call(call, episode);
    episode.messages.push({ role: "tool", tool_call_id: call.id, name: call.function.name, content });
  }
  // A call that could not be read has no id for a tool's result to answer.
  if (reply.malformed.length > 0)
    episode.messages.push({ role: "user", content: `Error in a tool call: ${reply.malformed.join("; ")}` });
  const { reward, done = false } = session.afterCalls?.() ?? {};
  if (reward !== undefined) episode.rewards.set(reply, reward);
  return done;
}

/** Resolves to whether the episode is done. */
async function answerReply(episode: LiveEpisode, session: Session, reply: Reply): Promise<boolean> {
  if (!session.step) {
    if (reply.truncated) episode.endAs("max-tokens", "its last reply was cut short");
    return true;
  }
  const outcome = await untilAborted(session.step(structuredClone(reply.message)), episode.signal);
  const {
    messages = [],
    reward,
    done = false,
  } = parseInput(outcomeSchema, outcome ?? {}, "what step returned");
  episode.messages.push(...messages);
  if (reward !== undefined && reward !== null) episode.rewards.set(reply, reward);
  return done;
}

async function converse(episode: LiveEpisode, session: OwnSession, prompt: PromptSettings): Promise<void> {
  const toolbox = session.toolbox ?? (await Toolbox.of(session.tools ?? {}));
  const tools = toolbox.definitions.length > 0 ? toolbox.definitions : undefined;
  episode.messages = firstMessages(session, episode.row, prompt);
  for (let done = false; !done; ) {
    const reply = await episode.ask({ messages: episode.messages, tools });
    const callsTools = reply.message.tool_calls?.length || (reply.malformed.length > 0 && !reply.truncated);
    done = await (callsTools
      ? answerCalls(episode, session, toolbox, reply)
      : answerReply(episode, session, reply));
  }
}

export function sessionDriver(start: StartSession, prompt: PromptSettings): Driver {
  return {
    async run(episode) {
      const { toolTimeout, episodeTimeout } = episode.limits;
      // The model's own mistakes are shown to it, so whatever else is thrown here is the surroundings' fault.
      const onError = (error: unknown): undefined => {
        const isLimit = error instanceof Refusal;
        episode.endAs(isLimit ? "agent-error" : "fault", messageOf(error));
        return undefined;
      };
      const starting = (async () => start(episode))();
      const close = (): Promise<unknown> => starting.then((session) => session.close?.()).catch(() => {});
      const session = await untilAborted(starting, episode.signal).catch(onError);
      // A session that starts too late is still closed.
      if (!session) return void close();
      await converse(episode, session, prompt).catch(onError);
      const result = episode.isFaulty
        ? undefined
        : await withTimeLimit(Math.min(toolTimeout, episodeTimeout), undefined, () =>
            session.result?.(),
          ).catch(onError);
      await withTimeLimit(Math.min(toolTimeout, episodeTimeout), undefined, close).catch(() => {});
      return result;
    },
  };
}
