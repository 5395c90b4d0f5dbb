// Jinja statements that do what text/template-turns.ts and text/tool-prompt.ts do, for a template that can't show
// tools, calls or reasoning itself. They rewrite `messages` before the model's own template reads them.

import { hermes } from "../data/tool-calls/hermes.js";
import { type Dialect, prompted } from "../text/dialect.js";
import { toolPrompt } from "../text/tool-prompt.js";
import { literal } from "./jinja-literal.js";

const append = (expression: string): string => `set written.text = written.text + ${expression}`;

const writeReasoning = [
  "if turn['reasoning_content']",
  String.raw`set written.text = "<think>\n" + turn['reasoning_content'] + "\n</think>\n\n" + written.text`,
  "endif",
];

const writeHermesCalls = [
  "for made in turn['tool_calls']",
  "set values = made['function']['arguments']",
  append(String.raw`("\n" if written.text else "")`),
  append(`${literal('<tool_call>\n{"name": "')} + made['function']['name'] + ${literal('", "arguments": ')}`),
  append(`(values if values is string else values | tojson) + ${literal("}\n</tool_call>")}`),
  "endfor",
];

const writeLfm2Calls = [
  append('"<|tool_call_start|>["'),
  "for made in turn['tool_calls']",
  append(`("" if loop.first else ", ") + made['function']['name'] + "("`),
  "for key, value in made['function']['arguments'].items()",
  append(
    '("" if loop.first else ", ") + key + "=" + (value | tojson if value is string else value | string)',
  ),
  "endfor",
  append('")"'),
  "endfor",
  append('"]<|tool_call_end|>"'),
];

const addTurn = (role: string, content: string): string =>
  `set written.turns = written.turns + [{ 'role': '${role}', 'content': ${content} }]`;

const resultsAsUser = [
  "elif turn['role'] == 'tool' or (turn['role'] == 'user' and written.previous == 'tool')",
  "set written.text = turn['content']",
  "if turn['role'] == 'tool'",
  `set written.text = ${literal(toolPrompt.beforeResult)} + written.text + ${literal(toolPrompt.afterResult)}`,
  "endif",
  "if written.previous == 'tool'",
  String.raw`set written.text = written.turns[-1]['content'] + "\n" + written.text`,
  "set written.turns = written.turns[:-1]",
  "endif",
  addTurn("user", "written.text"),
];

function declareTools({ printsSystem }: Dialect): string[] {
  const replaceFirst = (content: string): string =>
    `set messages = [{ 'role': messages[0]['role'], 'content': ${content} }] + messages[1:]`;
  return [
    "if tools",
    `set written.text = ${literal(toolPrompt.before)}`,
    "for tool in tools",
    append(`${literal('{"name": ')} + (tool['function']['name'] | tojson)`),
    append(`${literal(', "description": ')} + ((tool['function']['description'] or "") | tojson)`),
    append(literal(', "parameters": {')),
    'set written.comma = ""',
    "for key, value in (tool['function']['parameters'] or {}).items()",
    'if key != "$schema"',
    append('written.comma + (key | tojson) + ": " + (value | tojson)'),
    'set written.comma = ", "',
    "endif",
    "endfor",
    append(literal("}}\n")),
    "endfor",
    append(literal(toolPrompt.after)),
    "if messages[0]['role'] == 'system'",
    replaceFirst(String.raw`messages[0]['content'] + "\n\n" + written.text`),
    "else",
    printsSystem
      ? "set messages = [{ 'role': 'system', 'content': written.text }] + messages"
      : replaceFirst(String.raw`written.text + "\n\n" + messages[0]['content']`),
    "endif",
    "endif",
    "set tools = none",
  ];
}

export function toolStatements(dialect: Dialect): string[] {
  if (!dialect.writeCalls) return [];
  const isPrompted = dialect.name === prompted;
  return [
    "set written = namespace(turns=[], text='', comma='', previous='')",
    "for turn in messages",
    "if turn['role'] == 'assistant' and (turn['tool_calls'] or turn['reasoning_content'])",
    `set written.text = turn['content'] or ""`,
    "if turn['tool_calls']",
    ...(dialect.syntax === hermes ? writeHermesCalls : writeLfm2Calls),
    "endif",
    ...writeReasoning,
    addTurn("assistant", "written.text"),
    ...(isPrompted ? resultsAsUser : []),
    "else",
    "set written.turns = written.turns + [turn]",
    "endif",
    "set written.previous = turn['role']",
    "endfor",
    "set messages = written.turns",
    ...(isPrompted ? declareTools(dialect) : []),
  ];
}
