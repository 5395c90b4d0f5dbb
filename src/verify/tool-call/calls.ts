// The calls that a row expects, and those that a reply makes.

import { stringify } from "lossless-json";
import { InputError, messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import { ColumnFinder } from "../../data/columns.js";
import { toolsOf } from "../../data/context.js";
import { parseExactJson } from "../../data/formats/exact-json.js";
import { gemma } from "../../data/tool-calls/gemma.js";
import { lfm2 } from "../../data/tool-calls/lfm2.js";
import { mistral } from "../../data/tool-calls/mistral.js";
import { qwenXml } from "../../data/tool-calls/qwen-xml.js";
import { type Call, type CallSyntax, isCall, isMalformed } from "../../data/tool-calls/syntax.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import type { Row } from "../../data/types.js";
import { parseLiteral } from "../cells.js";
import { codeBlocks } from "../code/source.js";
import type { RewardInput } from "../types.js";

const EXPECTED_COLUMNS = ["expected_calls", "expected_tool_calls", "tool_calls", "answers", "answer"];
const MAX_RESPONSE = 200_000;

/** `{ name, arguments }`, or that under `function` as OpenAI has it. Throws if `value` is no call. */
function callOf(value: unknown): Call {
  const call = isRecord(value) && isRecord(value.function) ? value.function : value;
  if (!isRecord(call) || typeof call.name !== "string") throw new Error("a call names no tool");
  const given = call.arguments ?? call.parameters ?? call.args ?? call.input ?? {};
  const values = typeof given === "string" ? parseExactJson(given || "{}") : given;
  if (!isRecord(values)) throw new Error(`the arguments of ${call.name} are not an object`);
  return { name: call.name, arguments: values };
}

function callsOf(value: unknown): Call[] {
  return [value].flat().map(callOf);
}

/** The syntaxes that are not plain JSON, each with the text that gives it away. */
const ownSyntaxes: [sign: RegExp, CallSyntax][] = [
  [/<tool_call>\s*<function=/, qwenXml],
  [/<\|tool_call>/, gemma],
  [/<\|tool_call_start\|>/, lfm2],
  [/\[TOOL_CALLS\][^[]+\[(?:ARGS|CALL_ID)\]/, mistral],
];

function callsInSyntax(syntax: CallSyntax, text: string, row: Row): Call[] {
  const parts = syntax.split(text, toolsOf(row) ?? []);
  const malformed = parts.find(isMalformed);
  if (malformed) throw new Error(malformed.problem);
  return callsOf(parseExactJson(stringify(parts.filter(isCall)) ?? ""));
}

/** Calls in a model's own syntax, or as JSON: in `<tool_call>` tags, as the whole text or in a fenced block. Throws if one is malformed. */
function writtenCalls(text: string, row: Row): Call[] {
  const syntax = ownSyntaxes.find(([sign]) => sign.test(text))?.[1];
  if (syntax) return callsInSyntax(syntax, text, row);
  const [, ...tagged] = text.split("<tool_call>");
  if (tagged.length > 0) {
    return tagged.flatMap((part) => {
      const end = part.lastIndexOf("</tool_call>");
      if (end < 0) throw new Error("a call does not end with </tool_call>");
      return callsOf(parseExactJson(part.slice(0, end)));
    });
  }
  const bare = text.split(/<\|python_tag\|>|\[TOOL_CALLS\]/).at(-1) ?? "";
  // With no tags, only its keys tell a call from an answer that is JSON.
  return [bare, ...codeBlocks(text).map(({ code }) => code)]
    .filter((json) => /^\s*[[{]/.test(json) && /"name"/.test(json) && /"(?:arguments|parameters)"/.test(json))
    .flatMap((json) => callsOf(parseExactJson(json)));
}

function assistantTurns(messages: unknown): TranscriptMessage[] {
  return Array.isArray(messages) ? messages.filter((turn) => turn?.role === "assistant") : [];
}

function callsInTurns(turns: TranscriptMessage[], row: Row): Call[] {
  return turns.flatMap(({ tool_calls, content }) =>
    tool_calls?.length ? callsOf(tool_calls) : writtenCalls(content, row),
  );
}

/** Those of every reply in an episode, or else of the response's text. Throws if one is malformed. */
export function madeCalls({ messages, prompt, response, row }: RewardInput): Call[] {
  if (!messages) return writtenCalls(response.slice(-MAX_RESPONSE), row);
  // Text that the episode did not run as a call is none.
  const own = assistantTurns(messages).slice(assistantTurns(prompt).length);
  return own.flatMap(({ tool_calls = [] }) => callsOf(tool_calls));
}

function readExpected(cell: unknown, row: Row): Call[] {
  if (typeof cell !== "string") return callsOf(cell);
  const written = writtenCalls(cell, row);
  return written.length > 0 ? written : callsOf(parseLiteral(cell));
}

/** From a column, or else from the logged reply that the row's `messages` end in. Throws an InputError. */
export function expectedCalls(row: Row, column: string | undefined): Call[] {
  const columns = column ? [column] : EXPECTED_COLUMNS;
  const cell = new ColumnFinder(row).first(columns);
  const logged = assistantTurns(row.messages).slice(assistantTurns(row.prompt).length);
  if (cell === undefined && (column || logged.length === 0))
    throw new InputError(`the row has no expected calls: expected a column ${columns.join(", ")}`);
  try {
    return cell === undefined ? callsInTurns(logged, row) : readExpected(cell, row);
  } catch (error) {
    throw new InputError(`the expected calls are not a list of { name, arguments }: ${messageOf(error)}`);
  }
}
