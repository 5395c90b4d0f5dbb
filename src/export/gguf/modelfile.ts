// Ollama's Modelfile. Its templates are Go's, so one is assembled from the text that the model's own template puts
// around marked turns.
import type { Message } from "../../data/types.js";
import { contentMarker } from "../../text/chat-template.js";
import { createPrompter } from "../../text/prompt.js";
import { stopStrings } from "../../text/stop.js";
import { exampleTurns, textAroundQuestion } from "../chat-template.js";
import { addedTokenText, type ExportSource } from "../source.js";

export const modelfileHeading = "# Written by rlvr export.";

/** Ollama's parser has no escapes, ends a value at a line that ends in its quotes, and drops unprintable text. */
const unquotable = /"""|[^\p{L}\p{M}\p{N}\p{P}\p{S} \n\t]/u;

/** Text inside a Go template, as it is if possible. */
function goText(text: string): string {
  if (!unquotable.test(text) && !/\{\{|[{"]$/.test(text)) return text;
  const escaped = text.replace(/["\\]|[^ -~]/gu, (character) => {
    return `\\U${(character.codePointAt(0) ?? 0).toString(16).padStart(8, "0")}`;
  });
  return `{{ "${escaped}" }}`;
}

function goTemplate(source: ExportSource): string {
  const { tokenizer, prompt } = source;
  const prompter = createPrompter(tokenizer, { chatTemplate: prompt.chatTemplate });
  // Ollama adds BOS itself.
  const bos = addedTokenText(source, tokenizer.bosIds);
  const around = (system: string | undefined, ...contents: string[]): string[] => {
    const turns: Message[] = [
      ...(system === undefined ? [] : [{ role: "system", content: system }]),
      ...exampleTurns(prompt),
      ...contents.map((content, index) => ({ role: index % 2 === 0 ? "user" : "assistant", content })),
    ];
    const { text } = prompter.prompt({ prompt: turns });
    return text.slice(text.startsWith(bos) ? bos.length : 0).split(contentMarker);
  };
  const [opening = "", afterQuestion = "", afterAnswer = ""] = around(
    prompt.system,
    ...Array(3).fill(contentMarker),
  );
  const [first = "", ...rest] = around(prompt.system, textAroundQuestion(prompt).join(contentMarker));
  const lastQuestion = [first.slice(opening.length), ...rest];
  let withSystem = [opening];
  try {
    withSystem = around(contentMarker, contentMarker).slice(0, -1);
  } catch {
    // This model's template refuses a system message.
  }
  return [
    `{{ if .System }}${withSystem.map(goText).join("{{ .System }}")}{{ else }}${goText(opening)}{{ end }}`,
    "{{ range $index, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $index)) 1 }}",
    `{{ if and (eq .Role "user") $last }}${lastQuestion.map(goText).join("{{ .Content }}")}`,
    `{{ else if eq .Role "user" }}{{ .Content }}${goText(afterQuestion)}`,
    `{{ else if eq .Role "assistant" }}{{ .Content }}{{ if not $last }}${goText(afterAnswer)}{{ end }}`,
    "{{ end }}{{ end }}",
  ].join("");
}

export function fromLine(gguf: string): string {
  return `FROM ${/\s/.test(gguf) ? `"./${gguf}"` : `./${gguf}`}`;
}

/** `gguf` is the name of the file beside it. */
export function modelfile(source: ExportSource, gguf: string, onWarning?: (message: string) => void): string {
  const { prompt, tokenizer } = source;
  const ends = tokenizer.eosIds.map((id) => addedTokenText(source, [id])).filter(Boolean);
  const stops = [...stopStrings(prompt.stop), ...ends].flatMap((stop) => {
    if (!unquotable.test(stop)) return [stop.includes('"') ? `"""${stop}"""` : `"${stop}"`];
    onWarning?.(`a Modelfile can't hold the stop string ${JSON.stringify(stop)}. Pass it with each request.`);
    return [];
  });
  // Without this line the template supplies the same message.
  const system =
    prompt.system && !unquotable.test(`${prompt.system}""`) ? [`SYSTEM """${prompt.system}"""`] : [];
  return [
    `${modelfileHeading} Load it with: ollama create NAME -f THIS_FILE`,
    fromLine(gguf),
    `TEMPLATE """${goTemplate(source)}"""`,
    ...system,
    ...stops.map((stop) => `PARAMETER stop ${stop}`),
    "# Greedy and unpenalised, as the run was evaluated.",
    "PARAMETER temperature 0",
    "PARAMETER repeat_penalty 1",
    "",
  ].join("\n");
}
