import { createInterface } from "node:readline";
import type { Command } from "commander";
import { resolveRecipes } from "../api/recipes.js";
import { withCleanUps } from "../base/clean-up.js";
import { InputError, messageOf } from "../base/errors.js";
import { toJson } from "../base/json.js";
import { isRecord } from "../base/objects.js";
import type { Row } from "../data/types.js";
import type { Completion } from "../rollout/types.js";
import { Chat, type ChatEvents, chatConfigShape } from "../serve/chat.js";
import { addConfigFlags, configFromFlags } from "./config-flags.js";
import { parseValue } from "./options.js";
import { terminalReporter } from "./reporter.js";
import { note, print, printable, warn } from "./terminal.js";

const help = '/new starts again, /row {"prompt": …} sends a row with its columns, and Ctrl-D ends.';

function rowOf(line: string): Row {
  if (!/^\/row\b/.test(line)) return { prompt: line };
  const row = parseValue(line.slice("/row".length), "/row");
  if (isRecord(row) && typeof (row.prompt ?? "") === "string") return row as Row;
  throw new InputError('/row takes an object, as in /row {"prompt": "Hello", "level": 2}');
}

/** The model's words go to stdout. Its reasoning, its calls and what answers them go to stderr. */
function replyPrinter(): Omit<ChatEvents, "signal"> & { endLine(): void } {
  let open: NodeJS.WriteStream | undefined;
  const endLine = (): void => {
    open?.write("\n");
    open = undefined;
  };
  const write = (stream: NodeJS.WriteStream, text: string): void => {
    if (text === "") return;
    if (open !== stream) endLine();
    open = stream;
    stream.write(printable(text));
  };
  return {
    endLine,
    onText({ reasoning, content }) {
      write(process.stderr, reasoning);
      write(process.stdout, content);
    },
    onMessage({ role, content, tool_calls: calls = [] }) {
      endLine();
      for (const call of calls) note(`  → ${call.function.name} ${call.function.arguments}`);
      if (role !== "assistant") note(`  ← ${content}`);
    },
  };
}

function printEnd({ truncated, episode }: Completion, chat: Chat): void {
  const { result, end = "done", reason, messages = [] } = episode ?? {};
  const text = typeof result === "string" ? result : toJson(result);
  if (result !== undefined && text.trim() !== messages.at(-1)?.content.trim())
    print(printable(`Result: ${text}`));
  if (truncated && !reason?.includes("maxEpisodeTokens"))
    note(`  [cut at ${chat.settings.maxTokens} tokens; --max-tokens allows more]`);
  else if (end !== "done") note(`  [${end}: ${reason}]`);
}

async function converse(chat: Chat, stopped: AbortSignal): Promise<void> {
  const terminal = process.stdin.isTTY === true;
  const lines = createInterface({
    input: process.stdin,
    output: process.stderr,
    terminal,
    prompt: "> ",
    signal: stopped,
  });
  let isOpen = true;
  let answering: AbortController | undefined;
  lines.on("close", () => (isOpen = false));
  // At a terminal, Ctrl-C drops the reply that is being written, and otherwise ends the chat.
  lines.on("SIGINT", () => (answering ? answering.abort() : lines.close()));
  const prompt = (): void => void (terminal && isOpen && lines.prompt());

  async function answer(line: string): Promise<void> {
    const printer = replyPrinter();
    answering = new AbortController();
    const signal = AbortSignal.any([stopped, answering.signal]);
    try {
      printEnd(await chat.ask(rowOf(line), { ...printer, signal }), chat);
    } catch (error) {
      printer.endLine();
      if (stopped.aborted || !terminal || !(signal.aborted || error instanceof InputError)) throw error;
      if (!signal.aborted) warn(`${messageOf(error)} ${help}`);
    } finally {
      answering = undefined;
    }
  }

  if (terminal) note(`${chat.remembers ? "" : "Each line is a new problem. "}${help}`);
  prompt();
  try {
    for await (const line of lines) {
      if (line.trim() === "/new") chat.forget();
      else if (line.trim() !== "") await answer(line);
      prompt();
    }
  } finally {
    lines.close();
  }
  stopped.throwIfAborted();
  if (terminal) note("");
}

export function define(command: Command): void {
  command.argument("[model]", "the same as --model");
  addConfigFlags(command, chatConfigShape);
  command.action(async (model: string | undefined, flags: Record<string, unknown>) => {
    const reporter = terminalReporter();
    const config = await resolveRecipes(configFromFlags({ model }, flags, chatConfigShape), reporter);
    await withCleanUps(async (onClose) =>
      converse(await Chat.open(config, reporter, onClose), reporter.signal),
    );
  });
}
