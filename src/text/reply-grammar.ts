// The grammar that a chat request holds its reply to: a JSON Schema from `response_format`, or a call that
// `tool_choice` forces, in the model's own syntax.
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import type { ArgumentFrame, CallFrame } from "../data/tool-calls/syntax.js";
import type { ToolDefinition } from "../data/transcript.js";
import { type Grammar, grammarLiteral, ordinaryText } from "./grammar.js";
import type { ConversationRequest } from "./openai-wire.js";
import type { TextFormat } from "./prompt.js";
import { schemaRules, unenforced } from "./schema-grammar.js";
import type { Tokenizer } from "./tokenizer.js";

type Schema = Record<string, unknown>;

/** Collects a grammar's rules. Each method returns an expression to use in another. */
class Rules {
  readonly #tokenizer: Tokenizer;
  readonly #rules: string[] = [];
  #count = 0;

  constructor(tokenizer: Tokenizer) {
    this.#tokenizer = tokenizer;
  }

  text(text: string): string {
    return grammarLiteral(this.#tokenizer, text);
  }

  named(expression: string): string {
    const name = `rule${this.#count++}`;
    this.#rules.push(`${name} ::= ${expression}`);
    return name;
  }

  async json(schema: unknown): Promise<string> {
    const name = `json${this.#count++}`;
    this.#rules.push(await schemaRules(schema, name));
    return name;
  }

  grammar(root: string): Grammar {
    return { ebnf: [`root ::= ${root}`, ...this.#rules].join("\n") };
  }
}

/** A tool's own code checks its arguments, so a schema that can't be enforced only loosens the grammar. */
function jsonOr(rules: Rules, schema: unknown, fallback: Schema): Promise<string> {
  return rules.json(schema).catch(() => rules.json(fallback));
}

/** Text with no control token, in which `</` can't start a closing tag. */
const bareText = String.raw`([^\x01<] | "<" [^\x01/<])*`;

async function argumentValue(rules: Rules, { quote }: ArgumentFrame, schema: Schema): Promise<string> {
  if (quote === undefined || schema.type !== "string") return jsonOr(rules, schema, {});
  const choices = Array.isArray(schema.enum) ? schema.enum : "const" in schema ? [schema.const] : [];
  const text = choices.map((choice) => rules.text(String(choice))).join(" | ") || bareText;
  return `${rules.text(quote)} (${text}) ${rules.text(quote)}`;
}

/** The arguments one by one, in the schema's order. */
async function argumentList(rules: Rules, frame: ArgumentFrame, parameters: Schema): Promise<string> {
  const { properties, required, $defs, definitions } = parameters;
  // The arguments from this one on: at the list's start, and after an earlier argument.
  let [opening, following] = ['""', '""'];
  for (const [key, schema] of Object.entries(isRecord(properties) ? properties : {}).reverse()) {
    const value = await argumentValue(rules, frame, { $defs, definitions, ...(isRecord(schema) && schema) });
    const given = rules.named(
      `${rules.text(frame.open(key))} ${value} ${rules.text(frame.close)} ${following}`,
    );
    const isRequired = Array.isArray(required) && required.includes(key);
    opening = rules.named(isRequired ? given : `${given} | ${opening}`);
    following = rules.named(`${rules.text(frame.between)} ${given}${isRequired ? "" : ` | ${following}`}`);
  }
  return opening;
}

async function calls(
  rules: Rules,
  frame: CallFrame,
  tools: readonly ToolDefinition[],
  several: boolean,
): Promise<string> {
  const each: string[] = [];
  for (const { function: tool } of tools) {
    const parameters = { type: "object", properties: {}, ...tool.parameters };
    const values = await (frame.argument
      ? argumentList(rules, frame.argument, parameters)
      : jsonOr(rules, parameters, { type: "object" }));
    each.push(`${rules.text(frame.open(tool.name))} ${values} ${rules.text(frame.close)}`);
  }
  const call = rules.named(each.join(" | "));
  return several && frame.between !== undefined ? `${call} (${rules.text(frame.between)} ${call})*` : call;
}

function answerSchema({ response_format: format }: ConversationRequest): Schema | undefined {
  if (format?.type !== "json_schema") return format?.type === "json_object" ? { type: "object" } : undefined;
  const ignored = unenforced(format.json_schema.schema);
  if (!ignored) return format.json_schema.schema;
  throw new InputError(
    `response_format: ${ignored} can't be enforced while decoding. Take it out of the schema.`,
  );
}

function callableTools({ tools, tool_choice: choice }: ConversationRequest): ToolDefinition[] {
  if (choice === "none") return [];
  if (choice === "auto") return tools;
  const chosen = tools.filter((tool) => choice === "required" || tool.function.name === choice.function.name);
  if (chosen.length > 0) return chosen;
  throw new InputError(
    `tool_choice: tools has no ${choice === "required" ? "tool to call" : choice.function.name}`,
  );
}

/** Undefined if the reply is free. If the prompt has `opened` the reasoning, the model ends that first. */
export async function replyGrammar(
  { tokenizer, prompter }: Pick<TextFormat, "tokenizer" | "prompter">,
  request: ConversationRequest,
  { opened }: { opened: string },
): Promise<Grammar | undefined> {
  const { syntax, reasoning } = prompter.dialect;
  const tools = callableTools(request);
  const mustCall = request.tool_choice !== "auto" && request.tool_choice !== "none";
  const schema = mustCall ? undefined : answerSchema(request);
  if (!mustCall && !schema) return undefined;
  const rules = new Rules(tokenizer);
  const answers = schema ? [await rules.json(schema)] : [];
  if (tools.length > 0) {
    if (!syntax.frame)
      throw new InputError(
        "this model's calls can't be forced. Send tools with tool_choice auto, and no response_format.",
      );
    const several = request.parallel_tool_calls && typeof request.tool_choice === "string";
    answers.push(await calls(rules, syntax.frame, tools, several));
  }
  const thought = tokenizer.hasToken(reasoning.close) ? ordinaryText : "";
  return rules.grammar(
    `${opened && `${thought} ${rules.text(`${reasoning.close}\n\n`)}`} (${answers.join(" | ")})`,
  );
}
