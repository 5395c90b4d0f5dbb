// Our own way to declare tools and return results, in the style of Hermes, for templates that have none.
// Trained models depend on these exact words, and export/tool-template.ts writes the same in Jinja.
import { pick } from "../base/objects.js";
import { pythonJson } from "../data/python-text.js";
import type { ToolDefinition } from "../data/transcript.js";
import type { TemplateTurn } from "./dialect.js";

export const toolPrompt = {
  before: "You can call these tools:\n<tools>\n",
  after:
    "</tools>\nTo call one, write:\n" +
    '<tool_call>\n{"name": "TOOL", "arguments": {"KEY": "VALUE"}}\n</tool_call>',
  beforeResult: "<tool_response>\n",
  afterResult: "\n</tool_response>",
};

/** Clients differ in whether they send `$schema`, which says nothing to a model. */
function declaration({ function: { name, description = "", parameters = {} } }: ToolDefinition): string {
  return `${pythonJson({ name, description, parameters: pick(parameters, (key) => key !== "$schema") })}\n`;
}

/** The declarations follow the system message, or open the first turn if the template takes none. */
export function withToolPrompt(
  turns: readonly TemplateTurn[],
  tools: readonly ToolDefinition[],
  printsSystem: boolean,
): TemplateTurn[] {
  const [first, ...rest] = turns;
  if (tools.length === 0 || !first) return [...turns];
  const text = toolPrompt.before + tools.map(declaration).join("") + toolPrompt.after;
  if (first.role === "system") return [{ ...first, content: `${first.content}\n\n${text}` }, ...rest];
  if (printsSystem) return [{ role: "system", content: text }, ...turns];
  return [{ ...first, content: `${text}\n\n${first.content}` }, ...rest];
}

/** Results that follow each other make one turn of the user's, with any turn of the user's that comes next. */
export function withResultsAsUser(turns: readonly TemplateTurn[]): TemplateTurn[] {
  const merged: TemplateTurn[] = [];
  for (const [index, turn] of turns.entries()) {
    const isResult = turn.role === "tool";
    const content = isResult ? toolPrompt.beforeResult + turn.content + toolPrompt.afterResult : turn.content;
    if (turns[index - 1]?.role === "tool" && (isResult || turn.role === "user")) {
      merged.push({ role: "user", content: `${merged.pop()?.content}\n${content}` });
    } else {
      merged.push(isResult ? { role: "user", content } : turn);
    }
  }
  return merged;
}
