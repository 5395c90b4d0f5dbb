// Text to ids and back. It needs no addon. What goes into a prompt is decided in prompt.ts.
import { join } from "node:path";
import { Tokenizer as LibraryTokenizer } from "@huggingface/tokenizers";
import { InputError, messageOf } from "../base/errors.js";
import { byteOfCharacter } from "./byte-tokenizer.js";
import { compileChatTemplate, contentMarker, type RenderChat } from "./chat-template.js";
import { defuser, splitAtSeams } from "./control-tokens.js";
import { readTokenizerFiles, type Stage, type TokenizerDescription } from "./tokenizer-files.js";

/** Decodes one sequence a token at a time. The pieces join up to `decode(ids)`. */
export interface TextStream {
  /** The characters that this token completes. */
  push(id: number): string;
  /** A replacement character if the sequence ended inside a character. */
  end(): string;
}

/** What is used of the library, whose own declarations do not resolve under Node's module rules. */
interface Pipeline {
  model: { vocab: string[] };
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(ids: number[]): string;
  token_to_id(token: string): number | undefined;
  id_to_token(id: number): string | undefined;
}

const utf8 = new TextEncoder();
const gpt2Pattern = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/**
 * The library's built-in patterns use JavaScript's `\d` and `\s`, which differ from those that models were
 * trained with on characters such as ², ½ and U+FEFF. Spelled-out patterns are translated correctly.
 */
function spellOutPatterns(stage: Stage): Stage {
  const split = (Regex: string): Stage => ({ type: "Split", pattern: { Regex }, behavior: "Isolated" });
  if (stage?.type === "Sequence") {
    return { ...stage, pretokenizers: (stage.pretokenizers as Stage[]).map(spellOutPatterns) };
  }
  if (stage?.type === "Digits") return split(stage.individual_digits ? "\\p{N}" : "\\p{N}+");
  if (stage?.type === "ByteLevel" && stage.use_regex !== false && !stage.add_prefix_space) {
    return { type: "Sequence", pretokenizers: [split(gpt2Pattern), { ...stage, use_regex: false }] };
  }
  return stage;
}

export class Tokenizer {
  /** Every id that ends a completion. */
  readonly eosIds: number[];
  /** The one that ends plain text. */
  readonly eosId: number;
  /** The one that ends an assistant's turn in the chat template; `eosId` if it has none of its own. */
  readonly endOfTurnId: number;
  /** What the model expects before plain text: its BOS token, or nothing. */
  readonly bosIds: number[];
  /** The highest id plus one. A model's embedding may be padded beyond it. */
  readonly size: number;
  readonly renderChat: RenderChat | undefined;
  /** How the model's makers say that its replies are parsed, if they do. */
  readonly responseTemplate: unknown;
  /** The added tokens that are markup, such as `<|im_start|>` and `<tool_call>`, and not words. */
  readonly controlIds: ReadonlySet<number>;
  /** Marks the control tokens in a text, so that `encode` spells them with ordinary tokens. */
  readonly defuse: (text: string) => string;
  readonly #pipeline: Pipeline;
  readonly #addedIds: Set<number>;
  readonly #hiddenIds: Set<number | undefined>;
  readonly #byteLevel: boolean;
  readonly #bytes = new Map<number, Uint8Array>();

  constructor(description: TokenizerDescription) {
    const { pipeline, specialTokens, chatTemplate, listedEosIds } = description;
    this.#pipeline = new LibraryTokenizer(
      { ...pipeline, pre_tokenizer: spellOutPatterns(pipeline.pre_tokenizer) },
      { clean_up_tokenization_spaces: false },
    );
    this.#addedIds = new Set(pipeline.added_tokens.map(({ id }) => id));
    const controls = pipeline.added_tokens.filter(
      ({ special, content }) => special || /^[<[].+[>\]]$/.test(content),
    );
    this.controlIds = new Set(controls.map(({ id }) => id));
    this.defuse = defuser(controls.map(({ content }) => content));
    this.responseTemplate = description.responseTemplate;
    this.#byteLevel = JSON.stringify(pipeline.decoder).includes('"ByteLevel"');
    this.size = this.#pipeline.model.vocab.length;
    this.renderChat = chatTemplate ? compileChatTemplate(chatTemplate, specialTokens) : undefined;

    const idOf = (token?: string): number | undefined =>
      token ? this.#pipeline.token_to_id(token) : undefined;
    const ownEos = idOf(specialTokens.eos_token);
    const endOfTurn = this.#findEndOfTurn();
    this.eosIds = [...new Set([ownEos, ...listedEosIds, endOfTurn])].filter((id) => id !== undefined);
    const [eosId] = this.eosIds;
    if (eosId === undefined) throw new Error("no EOS token is named; set eos_token_id in config.json");
    this.eosId = eosId;
    this.endOfTurnId = endOfTurn ?? eosId;

    const [first] = this.encode("a");
    const wrapped = this.encode("a", { special: true });
    this.bosIds = wrapped.slice(0, first === undefined ? 0 : wrapped.indexOf(first));
    const padding = [specialTokens.bos_token, specialTokens.pad_token].map(idOf);
    const markers = padding.filter((id) => id !== undefined && this.#addedIds.has(id));
    this.#hiddenIds = new Set([...this.eosIds, ...this.bosIds, ...markers]);
  }

  get hasChatTemplate(): boolean {
    return this.renderChat !== undefined;
  }

  /** With `special`, adds what the tokenizer puts around a text, such as BOS. */
  encode(text: string, { special = false }: { special?: boolean } = {}): number[] {
    if (special) return this.#pipeline.encode(text, { add_special_tokens: true }).ids;
    return splitAtSeams(text).flatMap(
      (part) => this.#pipeline.encode(part, { add_special_tokens: false }).ids,
    );
  }

  /** A token as the vocabulary writes it. For an added token that is its text, even if `decode` drops it. */
  tokenOf(id: number): string {
    return this.#pipeline.id_to_token(id) ?? "";
  }

  hasToken(token: string): boolean {
    return this.#pipeline.token_to_id(token) !== undefined;
  }

  /**
   * Drops EOS, BOS, padding and ids past the vocabulary. Every other special token, such as `<think>`, stays,
   * so that a reward sees what the model wrote.
   */
  decode(ids: Iterable<number>): string {
    const stream = this.textStream();
    return Array.from(ids, (id) => stream.push(id)).join("") + stream.end();
  }

  /**
   * Each token's span in `decode(ids)`. The spans follow on from each other: a character spread over several
   * tokens belongs to the last of them, and a dropped token's span is empty.
   */
  offsets(ids: Iterable<number>): [start: number, end: number][] {
    const stream = this.textStream();
    let position = 0;
    const spans = Array.from(ids, (id): [number, number] => {
      const start = position;
      position += stream.push(id).length;
      return [start, position];
    });
    const last = spans.at(-1);
    if (last) last[1] += stream.end().length;
    return spans;
  }

  textStream(): TextStream {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    let started = false;
    return {
      push: (id) => {
        if (this.#hiddenIds.has(id)) return "";
        const bytes = started ? this.bytesOf(id) : this.#bytesAfter(id, []);
        started ||= this.#pipeline.id_to_token(id) !== undefined;
        return decoder.decode(bytes, { stream: true });
      },
      end: () => decoder.decode(),
    };
  }

  /** A token in the middle of a text. */
  bytesOf(id: number): Uint8Array {
    const bytes = this.#bytes.get(id) ?? this.#bytesAfter(id, [this.eosId]);
    this.#bytes.set(id, bytes);
    return bytes;
  }

  /** SentencePiece drops the space that opens a text, so a token's bytes depend on whether any go `before`. */
  #bytesAfter(id: number, before: number[]): Uint8Array {
    const token = this.#pipeline.id_to_token(id);
    if (token === undefined) return new Uint8Array();
    if (this.#addedIds.has(id)) {
      // Gemma adds runs of SentencePiece's space as tokens.
      const isSentencePiece = !this.#byteLevel && !this.controlIds.has(id);
      return utf8.encode(isSentencePiece ? token.replaceAll("▁", " ") : token);
    }
    if (this.#byteLevel) return Uint8Array.from(token, (character) => byteOfCharacter.get(character) ?? 0);
    if (/^<0x[0-9A-F]{2}>$/.test(token)) return Uint8Array.of(Number(token.slice(1, -1)));
    const skipped = before.length > 0 ? this.#pipeline.decode(before).length : 0;
    return utf8.encode(this.#pipeline.decode([...before, id]).slice(skipped));
  }

  /** Base models often ship a chat template whose closing token their configs don't list. */
  #findEndOfTurn(): number | undefined {
    const turns = [
      { role: "user", content: "Hello" },
      { role: "assistant", content: contentMarker },
    ];
    let after: string;
    try {
      after =
        this.renderChat?.(turns, { generationPrompt: false }).split(contentMarker)[1]?.trimStart() ?? "";
    } catch {
      // The fault is reported if a prompt needs this template.
      return undefined;
    }
    const [id] = this.encode(after);
    return id !== undefined && this.#addedIds.has(id) ? id : undefined;
  }
}

export function loadTokenizer(folder: string): Tokenizer {
  const description = readTokenizerFiles(folder);
  try {
    return new Tokenizer(description);
  } catch (error) {
    throw new InputError(`${join(folder, "tokenizer.json")} can't be used: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
