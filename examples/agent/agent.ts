// An ordinary AI SDK agent. It knows nothing of training: it only takes the address of the model that it calls.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { findRow } from "./database.js";

export const system = "Look the answer up, then reply with it alone.";

export const tools = {
  product: tool({
    description: "A product's supplier and warehouse",
    inputSchema: z.object({ name: z.string() }),
    execute: ({ name }) => findRow("SELECT supplier_id, warehouse_id FROM products WHERE name = ?", name),
  }),
  supplier: tool({
    description: "A supplier's country and delivery days",
    inputSchema: z.object({ id: z.number() }),
    execute: ({ id }) => findRow("SELECT country, delivery_days FROM suppliers WHERE id = ?", id),
  }),
  warehouse: tool({
    description: "A warehouse's city and staff",
    inputSchema: z.object({ id: z.number() }),
    execute: ({ id }) => findRow("SELECT city, staff FROM warehouses WHERE id = ?", id),
  }),
};

interface Input {
  row: { prompt: unknown };
  baseURL: string;
  apiKey: string;
  model: string;
}

export default async function agent({ row, baseURL, apiKey, model }: Input): Promise<string> {
  const { text } = await generateText({
    model: createOpenAICompatible({ name: "policy", baseURL, apiKey })(model),
    system,
    prompt: String(row.prompt),
    tools,
    stopWhen: stepCountIs(4),
    temperature: 0,
    maxOutputTokens: 40,
  });
  return text;
}
