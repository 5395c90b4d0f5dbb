// One turn of a conversation, from the layouts that data sets and clients log, in the shape of OpenAI's chat API.
// A turn that already has that shape keeps its keys as they are, since a run's hash of its rows rests on them.
import { parse, stringify } from "lossless-json";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { isFilled } from "./columns.js";
import type { ToolCall, TranscriptMessage } from "./transcript.js";

type Fields = Record<string, unknown>;

const roleNames = {
  system: ["system"],
  user: ["user", "human"],
  assistant: ["assistant", "gpt", "chatgpt", "model", "bot", "ai", "function_call", "tool_call"],
  tool: ["tool", "observation", "function", "function_response", "tool_response"],
};
const roles = new Map(
  Object.entries(roleNames).flatMap(([role, names]) => names.map((name) => [name, role])),
);

/** The keys by which a data set says whether a turn is trained. */
const weightKeys = ["weight", "loss_weight", "loss_mask", "step_loss_mask", "loss", "train", "training"];

function asText(value: unknown): string {
  return typeof value === "string" ? value : (stringify(value) ?? "");
}

function parseCalls(text: string): unknown {
  try {
    return parse(text);
  } catch {
    throw new InputError('has a call that is not JSON such as {"name": "...", "arguments": {}}');
  }
}

/** One call or a list of them, perhaps as JSON text. A call that has no id gets an empty one. */
function toCalls(value: unknown): ToolCall[] {
  return [typeof value === "string" ? parseCalls(value) : value].flat().map((given) => {
    const call: Fields = isRecord(given) ? given : {};
    const inner = isRecord(call.function) ? call.function : call;
    const name = inner.name ?? inner.toolName;
    if (typeof name !== "string") throw new InputError("has a call that names no tool");
    const args = inner.arguments ?? inner.parameters ?? inner.input ?? inner.args;
    return {
      id: String(call.id ?? call.toolCallId ?? ""),
      type: "function",
      function: { name, arguments: asText(args ?? "") || "{}" },
    };
  });
}

interface Content {
  text: string;
  reasoning: string;
  calls: ToolCall[];
  results: TranscriptMessage[];
}

function toResult(part: Fields): TranscriptMessage {
  const output = isRecord(part.output) && "value" in part.output ? part.output.value : part.output;
  const content = Array.isArray(part.content) ? readContent(part.content).text : part.content;
  const id = part.toolCallId ?? part.tool_use_id;
  return {
    role: "tool",
    content: asText(output ?? part.result ?? content ?? ""),
    ...(typeof id === "string" && { tool_call_id: id }),
  };
}

/** Text, or a list of typed parts as OpenAI, Anthropic, the AI SDK and LlamaFactory write them. */
function readContent(given: unknown): Content {
  const content: Content = { text: "", reasoning: "", calls: [], results: [] };
  if (typeof given === "string" || typeof given === "number") return { ...content, text: String(given) };
  if (!Array.isArray(given)) throw new InputError("has no text as its content");
  for (const item of given) {
    const part: Fields = isRecord(item) ? item : { text: item };
    const type = String(part.type ?? "text");
    const text = part.text ?? part.value ?? part.thinking;
    if (/^tool[-_](call|use)$/.test(type)) content.calls.push(...toCalls(part.value ?? part));
    else if (/^tool[-_]result$/.test(type)) content.results.push(toResult(part));
    else if (typeof text === "string" && /^(reasoning|thinking)$/.test(type)) content.reasoning += text;
    else if (typeof text === "string" && type.endsWith("text")) content.text += text;
    else throw new InputError(`has a part of type ${JSON.stringify(type)}, and only text can be read`);
  }
  return content;
}

/** Undefined for a turn that is trained as usual. */
function weightOf(turn: Fields): number | undefined {
  const given = weightKeys.map((key) => turn[key]).find(isFilled);
  const weight = /^false$/i.test(String(given)) ? 0 : Number(given);
  return weight === 1 || Number.isNaN(weight) ? undefined : weight;
}

/** Tool results that came as parts are turns of their own. Throws an InputError that says what the turn has. */
export function readTurn(turn: unknown): TranscriptMessage[] {
  if (!isRecord(turn)) throw new InputError("is not an object with a role and a content");
  const isShareGpt = typeof turn.from === "string" && turn.value !== undefined;
  const [written, body] = isShareGpt ? [turn.from, turn.value] : [turn.role, turn.content ?? turn.refusal];
  if (typeof written !== "string") throw new InputError("has no role");
  const role = roles.get(written.toLowerCase()) ?? written;

  const isCall = /^(function|tool)_call$/i.test(written);
  const listed = isCall ? body : [turn.tool_calls, turn.function_call].find(isFilled);
  const isJsonResult = role === "tool" && isRecord(body);
  const mayBeEmpty = Boolean(turn.tool_calls || turn.function_call);
  const content = readContent(
    isCall ? "" : isJsonResult ? asText(body) : (body ?? (mayBeEmpty ? "" : undefined)),
  );
  const calls = [...content.calls, ...(listed === undefined ? [] : toCalls(listed))];
  const reasoning = [turn.reasoning_content, turn.reasoning, turn.thinking, content.reasoning].find(
    (text): text is string => typeof text === "string" && text !== "",
  );
  const weight = role === "assistant" ? weightOf(turn) : undefined;
  const message: TranscriptMessage = {
    ...(!isShareGpt && turn),
    role,
    content: content.text,
    ...(reasoning !== undefined && { reasoning_content: reasoning }),
    ...(typeof turn.tool_calls === "string" && { tool_calls: undefined }),
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(weight !== undefined && { weight }),
  };
  const holdsOnlyResults = content.results.length > 0 && content.text === "" && calls.length === 0;
  return holdsOnlyResults ? content.results : [...content.results, message];
}

/** Gives each call an id if it has none, and each result that names no call the id of the next one unanswered. */
export function linkCalls(turns: readonly TranscriptMessage[]): void {
  let unanswered: ToolCall[] = [];
  let count = 0;
  for (const turn of turns) {
    if (turn.role === "assistant") {
      unanswered = turn.tool_calls ?? [];
      for (const call of unanswered) call.id ||= `call${String(++count).padStart(5, "0")}`;
    }
    if (turn.role !== "tool") continue;
    const call = unanswered.find(({ id }) => id === turn.tool_call_id) ?? unanswered[0];
    if (!call) continue;
    turn.tool_call_id ||= call.id;
    turn.name ||= call.function.name;
    unanswered = unanswered.filter((other) => other !== call);
  }
}

/** Whether a turn has more to it than its text. */
export function isAnnotated({ tool_calls, reasoning_content, weight }: TranscriptMessage): boolean {
  return isFilled(tool_calls) || isFilled(reasoning_content) || (weight ?? 1) !== 1;
}
