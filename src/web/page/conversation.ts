// An episode as a conversation. The model's own turns stand out, since only they are trained.
import type { EpisodeLog, Turn } from "../../data/episode.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import type { Prompt } from "../../data/types.js";
import { type Child, h, type Part } from "./dom.js";
import { change, count, number } from "./format.js";
import { marked } from "./search-box.js";
import { tag } from "./widgets.js";

function turnFacts({ tokens, trained, reward, advantage, fork, cut }: Turn): string {
  return [
    tokens !== undefined && count(tokens, "token"),
    trained !== undefined && `${trained} trained`,
    reward !== undefined && `reward ${number(reward)}`,
    advantage !== undefined && `advantage ${change(advantage, "number")}`,
    cut && "cut off",
    fork && "history rewritten",
  ]
    .filter(Boolean)
    .join(" · ");
}

function messageItem(message: TranscriptMessage, turn: Turn | undefined, scale: number): Part {
  const { role, name, content, reasoning_content: reasoning, tool_calls: calls = [] } = message;
  const advantage = turn?.advantage ?? 0;
  const style = { "--strength": `${Math.min(42, Math.round((42 * Math.abs(advantage)) / (scale || 1)))}%` };
  return h(
    "li",
    turn ? { class: `sampled ${advantage < 0 ? "down" : "up"}`, style } : "",
    h(
      "header",
      "",
      h("b", "text", name ? `${role}: ${name}` : role),
      turn && h("span", "aside", turnFacts(turn)),
    ),
    reasoning && h("p", "reasoning text", reasoning),
    (content !== "" || calls.length === 0) &&
      h("pre", "text", content ? marked(content, role === "assistant" ? "completion" : "other") : "(empty)"),
    calls.map((call) => h("pre", "call text", `${call.function.name}(${call.function.arguments})`)),
  );
}

/** Leaves out the messages that open it and are in `prompt`. `scale` is the largest advantage in view. */
export function conversation(episode: EpisodeLog, prompt: Prompt, scale = 1): Child {
  const { messages, turns, end, reason, result } = episode;
  const items = messages.map((message, place) =>
    messageItem(
      message,
      turns.find((turn) => turn.message === place),
      scale,
    ),
  );
  const shown = typeof prompt === "string" ? [prompt] : prompt.map(({ content }) => content);
  const opening = turns.find(({ message }) => message !== undefined)?.message ?? messages.length;
  const fresh = items.filter(
    (_, place) => place >= opening || !shown.includes(messages[place]?.content ?? ""),
  );
  const unshown = turns.filter((turn) => turn.message === undefined).length;
  return [
    h("ol", { class: "conversation", "aria-label": "The episode's conversation" }, fresh),
    unshown > 0 &&
      h("p", "reason", `${count(unshown, "call")} outside this conversation, such as a sub-agent's`),
    result !== undefined && h("p", "reason text", `Result: ${JSON.stringify(result)}`),
    end !== "done" && h("p", "reason text", tag(end, "warn"), " ", reason),
  ];
}
