// Renders a model's Jinja chat template with the variables that transformers gives it.
import { Template } from "@huggingface/jinja";
import { InputError, messageOf } from "../base/errors.js";
import { pythonRepr } from "../data/python-text.js";
import type { Message } from "../data/types.js";

export interface ChatOptions {
  /** Whether to end with the opening of the assistant's turn. */
  generationPrompt: boolean;
  /** The template's own, such as `enable_thinking`. */
  variables?: Record<string, unknown>;
}

export type RenderChat = (messages: readonly Message[], options: ChatOptions) => string;

/** Stands in for a message's content, to find where a template puts it. */
export const contentMarker = "\uE000content\uE001";

// Templates that print today's date get a fixed one (Llama 3's own fallback), or else a run resumed after
// midnight would see other prompts.
const fixedDate: Record<string, string> = {
  "%Y": "2024",
  "%y": "24",
  "%m": "07",
  "%-m": "7",
  "%b": "Jul",
  "%B": "July",
  "%d": "26",
  "%-d": "26",
  "%a": "Fri",
  "%A": "Friday",
  "%H": "00",
  "%M": "00",
  "%S": "00",
  "%%": "%",
};

function formatFixedDate(format: string): string {
  return format.replace(/%-?./g, (field) => fixedDate[field] ?? field);
}

function withOurFunctions(source: string): string {
  return (
    source
      // The library does not let a variable shadow its own `strftime_now`.
      .replace(/\bstrftime_now\b/g, "strftime_fixed")
      // Its `string` filter writes JSON, where Python writes `False` and `['a']`.
      .replace(
        /(?<![\w.|]|\| )([A-Za-z_]\w*) ?\| ?string\b/g,
        "($1 | string if $1 is string or $1 is undefined else python_repr($1 | tojson))",
      )
  );
}

/** Parses on first use, so that a template that can't be parsed matters only to those who need it. */
export function compileChatTemplate(source: string, specialTokens: Record<string, string>): RenderChat {
  let template: Template | undefined;
  return (messages, { generationPrompt, variables }) => {
    try {
      template ??= new Template(withOurFunctions(source));
      return template.render({
        tools: null,
        documents: null,
        ...specialTokens,
        ...variables,
        messages,
        add_generation_prompt: generationPrompt,
        strftime_fixed: formatFixedDate,
        python_repr: (json: string) => pythonRepr(JSON.parse(json)),
      });
    } catch (error) {
      const roles = messages.map(({ role }) => role).join(", ");
      throw new InputError(
        `the model's chat template failed on turns of ${roles}: ${messageOf(error)}. ` +
          "Change the turns, or set chatTemplate to false to send plain text.",
        { cause: error },
      );
    }
  };
}
