// Warns of columns that look as if they bear on what the model reads or is judged on, but are not used.
import {
  among,
  ColumnFinder,
  type Columns,
  contextColumns,
  isFilled,
  plainName,
  usualColumns,
} from "./columns.js";
import { hasList, historyOf, optionsOf, systemOf, toolsOf, withContext } from "./context.js";
import type { Notes } from "./formats/types.js";
import { hasPreamble, type LayoutOptions } from "./layout.js";
import { asTurns, decodeMessages, faultOfMessages, toMessages } from "./messages.js";
import { readsAny } from "./placeholders.js";
import type { Row } from "./types.js";

/** The prompt settings under which the rows will be shown. */
export interface UseOptions {
  promptTemplate?: string;
  chatTemplate?: unknown;
}

interface Subject extends UseOptions {
  record: ColumnFinder;
  row: Row;
  columns: Columns;
}

/** Says what is not used, and how to use it. Undefined if all is well. */
type Check = (subject: Subject) => string | undefined;

const mayBePrompt = among(usualColumns.prompt);
const isContext = among([
  ...["context", "passage", "article", "paragraph", "story", "document", "documents", "table"],
  ...["schema", "sql_context", "starter_code"],
]);
const optionNames =
  /^(choices|options|endings|answerchoices|mc[12]targets|op[a-e]|(option|choice|sol|distractor|incorrectanswer)[a-e\d])$/;
const isMedia = among(["image", "images", "image_url", "audio", "audios", "video", "videos"]);
/** How the usual chat templates open a turn. */
const turnMarker =
  /<[|｜](im_start|system|user|assistant|start_header_id|start)[|｜]>|<\|turn>|<start_of_turn>|\[INST\]/i;

function shownText({ row }: Subject): string {
  const turns = typeof row.prompt === "string" ? asTurns(row.prompt) : (toMessages(row.prompt) ?? []);
  return withContext(row, turns)
    .map(({ content }) => content)
    .join("\n");
}

/** The filled columns that `matches` picks, less those that the template reads or `columns` has given a use. */
function looseColumns(
  { record, columns, promptTemplate }: Subject,
  matches: (column: string) => boolean,
): string[] {
  const candidates = Object.keys(record.record).filter((name) => matches(name) && isFilled(record.get(name)));
  return candidates.filter(
    (name) => !readsAny(promptTemplate, [name]) && !among(Object.values(columns))(name),
  );
}

const promptChecks: Record<string, Check> = {
  question(subject) {
    const { record, row, columns, promptTemplate } = subject;
    // Whoever has said what the prompt is has seen the columns that could have been it.
    const isByTemplate = promptTemplate !== undefined && !readsAny(promptTemplate, ["prompt"]);
    const hasChosen = "prompt" in columns || isByTemplate || hasPreamble(record.record);
    const isShown = (name: string): boolean => {
      const value = record.get(name);
      // OpenAI's preference layout has the conversation inside `input`.
      if (value === row.prompt || record.get(`${name}.messages`) !== undefined) return true;
      const texts = toMessages(decodeMessages(value))?.map(({ content }) => content) ?? [value];
      return texts.every((text) => typeof text === "string" && shownText(subject).includes(text.trim()));
    };
    const matches = (name: string): boolean => isContext(name) || (!hasChosen && mayBePrompt(name));
    const column = looseColumns(subject, matches).find((name) => !isShown(name));
    if (column === undefined) return undefined;
    const remedy = mayBePrompt(column)
      ? "Say which column is the prompt with columns: { prompt: NAME }, or join them in promptTemplate."
      : `To show it, read it in promptTemplate, as {${column}}. If it is not needed, leave it out of keepColumns.`;
    return `the model is not shown the column "${column}". ${remedy}`;
  },
  options(subject) {
    const [column] = looseColumns(subject, (name) => optionNames.test(plainName(name)));
    if (column === undefined || optionsOf(subject.row) !== undefined) return undefined;
    if (hasList(`${subject.promptTemplate}\n${shownText(subject)}`)) return undefined;
    return (
      `the column "${column}" seems to hold options, which the model is not shown. ` +
      "Name a list of them with columns: { choices: NAME }, or write them out in promptTemplate."
    );
  },
  context(subject) {
    const readers = [
      [contextColumns.system, systemOf, "text"],
      [contextColumns.history, historyOf, "a JSON list of turns, or of [question, reply] pairs"],
      [contextColumns.tools, toolsOf, 'a JSON list such as [{"name": "...", "parameters": {}}]'],
    ] as const;
    for (const [names, read, form] of readers) {
      const column = subject.record.nameOf(names);
      if (column !== undefined && !readsAny(subject.promptTemplate, [column]) && !read(subject.row))
        return `the model is not shown the column "${column}", since it is not ${form}.`;
    }
    return undefined;
  },
  system({ row, promptTemplate }) {
    const system = systemOf(row, promptTemplate);
    const [first] = Array.isArray(row.prompt) ? row.prompt : [];
    if (system === undefined || first?.role !== "system" || first.content.includes(system.trim()))
      return undefined;
    return "the conversation has a system message of its own, so the system column is not used.";
  },
  conversation({ row, columns }) {
    if (!isFilled(row.messages)) return undefined;
    const fault = faultOfMessages(row.messages);
    if (fault) return `the conversation is not used: ${fault}.`;
    if (!("prompt" in columns) && !Array.isArray(row.prompt) && (toMessages(row.messages) ?? []).length > 2) {
      return (
        'the model is asked only the column "prompt", though the conversation beside it is longer. ' +
        'SFT trains on all of it. To ask all of it too, leave "prompt" out of keepColumns.'
      );
    }
    return undefined;
  },
  media(subject) {
    const [column] = looseColumns(subject, isMedia);
    return column && `the model reads only text, so it is not shown the column "${column}".`;
  },
  variables({ record }) {
    const column = record.nameOf(["chat_template_kwargs"]);
    return column && `the column "${column}" is not used. Set chatTemplate, which applies to every row.`;
  },
  templated({ row, promptTemplate, chatTemplate }) {
    const own = Array.isArray(row.prompt) ? row.prompt[0]?.content : row.prompt;
    const marker = chatTemplate !== false && turnMarker.exec(`${promptTemplate} ${own}`)?.[0];
    if (!marker) return undefined;
    return (
      `the prompt already holds a chat template's ${marker}, and the model's own template would wrap it again. ` +
      "Set chatTemplate: false to send prompts as they are."
    );
  },
};

/** Warns if a column that could have been `field` was passed over, and says something else. */
function rivalCheck(field: "answer" | "completion", exempt: readonly string[]): Check {
  const isRival = among(usualColumns[field].filter((name) => !exempt.includes(name)));
  return ({ record: { record }, row, columns }) => {
    const names = field in columns ? [] : Object.keys(record).filter(isRival);
    if (names.length < 2) return undefined;
    const taken = names.find((name) => record[name] === row[field]);
    const other = names.find(
      (name) => isFilled(record[name]) && !String(row[field]).includes(String(record[name])),
    );
    if (taken === undefined || other === undefined) return undefined;
    return `the ${field} is taken from "${taken}", though "${other}" could be it. Say which with columns: { ${field}: NAME }.`;
  };
}

/** `solution`, `target` and `output` often stand beside an answer or a completion, with a meaning of their own. */
const answerChecks = { answer: rivalCheck("answer", ["solution", "target"]) };
const completionChecks: Record<string, Check> = {
  completion: rivalCheck("completion", ["output"]),
  blank: ({ row }) =>
    row.prompt === "" && row.completion === ""
      ? "the row has neither a prompt nor a completion. If it holds units or a note, remove it."
      : undefined,
};

/** Makes the function that checks each of a source's rows, for the fields that its reader needs. */
export function unusedChecker(
  options: LayoutOptions & UseOptions,
  notes: Notes,
): (record: Record<string, unknown>, row: Row, place: string) => void {
  const { columns = {}, require: required = ["prompt"], promptTemplate, chatTemplate } = options;
  const wanted = required.flatMap((choices) => choices.split("|"));
  const pending = new Map<string, Check>(
    Object.entries({
      ...((wanted.includes("prompt") || promptTemplate !== undefined) && promptChecks),
      ...(wanted.length > 0 && answerChecks),
      ...(wanted.includes("completion") && completionChecks),
    }),
  );
  return (record, row, place) => {
    const subject = { record: new ColumnFinder(record), row, columns, promptTemplate, chatTemplate };
    for (const [kind, check] of pending) {
      const message = check(subject);
      if (!message) continue;
      notes.warn(kind, `${place}: ${message}`);
      pending.delete(kind);
    }
  };
}
