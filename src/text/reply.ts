// Sampled ids to an assistant's message: its reasoning, its text and its tool calls.
import { randomUUID } from "node:crypto";
import { pythonJson } from "../data/python-text.js";
import { isCall, isMalformed, type MalformedCall } from "../data/tool-calls/syntax.js";
import type { ToolDefinition, TranscriptMessage } from "../data/transcript.js";
import { withoutSeams } from "./control-tokens.js";
import type { Dialect } from "./dialect.js";
import { cutAtStop, undecided } from "./stop.js";
import type { TextStream, Tokenizer } from "./tokenizer.js";

export interface ReplyOptions {
  /** The prompt may have opened the reasoning. */
  promptIds: readonly number[];
  /** Without any, nothing counts as a call. */
  tools?: readonly ToolDefinition[];
  /** The reply is cut at the first of these. */
  stop?: readonly string[];
  /** Leaves the reasoning, with its tags, at the start of `content`. */
  inlineReasoning?: boolean;
  /** Keeps only the first call, as `parallel_tool_calls: false` asks. */
  oneCall?: boolean;
  /** Default: random. Mistral's templates want nine letters or digits. */
  callId?: (index: number) => string;
}

export interface Reply {
  message: TranscriptMessage;
  /** Attempts at a call that could not be read. Their text stays in the message's `content`. */
  malformed: MalformedCall[];
}

/** Text to add to what was streamed before. */
export interface ReplyDelta {
  reasoning: string;
  content: string;
}

/** Decodes a reply as it grows, defusing the control tokens that it spelled out of ordinary ones. */
class DefusedText {
  readonly #tokenizer: Tokenizer;
  readonly #stream: TextStream;
  /** Up to the last real control token. */
  #settled = "";
  #ordinary = "";

  constructor(tokenizer: Tokenizer) {
    this.#tokenizer = tokenizer;
    this.#stream = tokenizer.textStream();
  }

  get text(): string {
    return this.#settled + this.#tokenizer.defuse(this.#ordinary);
  }

  push(id: number): void {
    const added = this.#stream.push(id);
    if (this.#tokenizer.controlIds.has(id)) {
      this.#settled = this.text + added;
      this.#ordinary = "";
    } else {
      this.#ordinary += added;
    }
  }

  end(): void {
    this.#ordinary += this.#stream.end();
  }
}

/** More tokens than any template takes to open its reasoning. */
const promptTail = 16;

/** For one reply. The deltas that it gives join up to the message that `end` returns. */
export class ReplyReader {
  readonly #dialect: Dialect;
  readonly #options: ReplyOptions;
  readonly #decoded: DefusedText;
  readonly #opened: string;
  readonly #stops: string[];
  readonly #sent = { reasoning: 0, content: 0 };

  constructor(tokenizer: Tokenizer, dialect: Dialect, options: ReplyOptions) {
    this.#dialect = dialect;
    this.#options = options;
    this.#decoded = new DefusedText(tokenizer);
    this.#stops = (options.stop ?? []).flatMap((stop) => [stop, tokenizer.defuse(stop)]);
    const tail = tokenizer.decode(options.promptIds.slice(-promptTail));
    const { open } = dialect.reasoning;
    this.#opened = tail.trimEnd().endsWith(open) ? tail.slice(tail.lastIndexOf(open)) : "";
  }

  push(ids: Iterable<number>): this {
    for (const id of ids) this.#decoded.push(id);
    return this;
  }

  /** What has become certain since the last delta. Calls are held back until the end. */
  delta(): ReplyDelta {
    const { reasoning: tags, syntax } = this.#dialect;
    const openers = this.#options.tools?.length ? syntax.openers : [];
    const text = cutAtStop(this.#decoded.text, this.#stops);
    const plain = withoutSeams(text);
    // A half-written tag or stop string has no seam yet, and waits for its other half.
    const pending = undecided(plain, [...this.#stops, ...openers, tags.open, tags.close]);
    if (pending > 0) return { reasoning: "", content: "" };
    const { reasoning, before, rest } = this.#divide(text);
    return this.#unsent(reasoning ?? "", (before + cutAtStop(rest, openers)).trimEnd());
  }

  /** The whole reply, and the last delta. */
  end(): Reply & { delta: ReplyDelta } {
    const { tools = [], callId = () => randomUUID().replaceAll("-", "").slice(-9) } = this.#options;
    this.#decoded.end();
    const { reasoning, before, rest } = this.#divide(cutAtStop(this.#decoded.text, this.#stops));
    const parts = tools.length > 0 ? this.#dialect.syntax.split(rest, tools) : [rest];
    const calls = parts.filter(isCall).slice(0, this.#options.oneCall ? 1 : undefined);
    const texts = parts.map((part) => (typeof part === "string" ? part : isMalformed(part) ? part.text : ""));
    const content = withoutSeams(before + texts.join(""));
    const message: TranscriptMessage = {
      role: "assistant",
      content: calls.length > 0 ? content.trimEnd() : content,
    };
    if (reasoning !== undefined) message.reasoning_content = withoutSeams(reasoning);
    if (calls.length > 0) {
      message.tool_calls = calls.map((call, index) => ({
        id: callId(index),
        type: "function",
        function: { name: withoutSeams(call.name), arguments: withoutSeams(pythonJson(call.arguments)) },
      }));
    }
    const malformed = parts
      .filter(isMalformed)
      .map(({ text, problem }) => ({ text: withoutSeams(text), problem: withoutSeams(problem) }));
    return { message, malformed, delta: this.#unsent(reasoning ?? "", message.content) };
  }

  /** Calls are looked for only in `rest`, since one that the model merely thought of is no call. */
  #divide(sampled: string): { reasoning?: string; before: string; rest: string } {
    const { open, close } = this.#dialect.reasoning;
    const text = this.#opened + sampled;
    if (!text.trimStart().startsWith(open)) return { before: "", rest: text };
    const closeAt = text.indexOf(close);
    const end = closeAt < 0 ? text.length : closeAt + close.length;
    if (this.#options.inlineReasoning) return { before: text.slice(0, end), rest: text.slice(end) };
    const reasoning = text.slice(text.indexOf(open) + open.length, closeAt < 0 ? undefined : closeAt);
    return { reasoning: reasoning.trim(), before: "", rest: text.slice(end).trimStart() };
  }

  #unsent(reasoning: string, content: string): ReplyDelta {
    const delta = {
      reasoning: withoutSeams(reasoning).slice(this.#sent.reasoning),
      content: withoutSeams(content).slice(this.#sent.content),
    };
    this.#sent.reasoning += delta.reasoning.length;
    this.#sent.content += delta.content.length;
    return delta;
  }
}
