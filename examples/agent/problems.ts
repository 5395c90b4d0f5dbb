// Questions that each take two calls, and a few logs of right answers. No product is asked about twice.
import type { TranscriptMessage } from "rlvr-ts";
import { z } from "zod";
import { system, tools } from "./agent.js";
import { below, findRow, products } from "./database.js";

const kinds = [
  {
    tool: "supplier",
    column: "country",
    asks: ["Which country is the supplier of the # in?", "In what country is the #'s supplier?"],
  },
  {
    tool: "supplier",
    column: "delivery_days",
    asks: [
      "How many days does the supplier of the # take to deliver?",
      "How many days does the #'s supplier need?",
    ],
  },
  {
    tool: "warehouse",
    column: "city",
    asks: ["Which city is the warehouse of the # in?", "In what city is the #'s warehouse?"],
  },
  {
    tool: "warehouse",
    column: "staff",
    asks: ["How many staff does the warehouse of the # have?", "How many staff work at the #'s warehouse?"],
  },
] as const;

function exchange(id: string, name: string, args: object, result: object): TranscriptMessage[] {
  const call = { id, type: "function", function: { name, arguments: JSON.stringify(args) } } as const;
  return [
    { role: "assistant", content: "", tool_calls: [call] },
    { role: "tool", tool_call_id: id, content: JSON.stringify(result) },
  ];
}

const shuffled = products.map((name) => ({ name, rank: below(1e6) })).sort((a, b) => a.rank - b.rank);

const all = shuffled.map(({ name }, index) => {
  const { tool, column, asks } = kinds[index % kinds.length] ?? kinds[0];
  const prompt = (asks[below(asks.length)] ?? asks[0]).replace("#", name);
  const product = findRow("SELECT supplier_id, warehouse_id FROM products WHERE name = ?", name);
  const id = Number(product[`${tool}_id`]);
  const { id: _, ...found } = findRow(`SELECT * FROM ${tool}s WHERE id = ?`, id);
  const answer = String(found[column]);
  const messages = [
    { role: "system", content: system },
    { role: "user", content: prompt },
    ...exchange("call_1", "product", { name }, product),
    ...exchange("call_2", tool, { id }, found),
    { role: "assistant", content: answer },
  ];
  return { problem: { prompt, answer }, messages };
});

/** As the AI SDK sends them, so that the logs show the model the prompt that the agent will. */
const definitions = Object.entries(tools).map(([name, { description, inputSchema }]) => {
  const parameters = z.toJSONSchema(inputSchema as z.ZodType, { target: "draft-7" });
  return { type: "function", function: { name, description, parameters } };
});

export const heldOut = all.slice(0, 200).map(({ problem }) => problem);
export const training = all.slice(200).map(({ problem }) => problem);
export const logs = all.slice(200, 232).map(({ messages }) => ({ messages, tools: definitions }));

export function isRight(reply: unknown, answer: unknown): boolean {
  return String(reply).trim() === answer;
}
