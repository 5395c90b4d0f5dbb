// Your own loop. It is given the address of the model in training, so any OpenAI-compatible client will do.
import type { Agent, TranscriptMessage } from "rlvr-ts";

/** A line of problems.jsonl. */
export interface Problem {
  prompt: string;
  answer: string;
}

const cities = ["Oslo", "Lima", "Cairo", "Tokyo", "Paris", "Delhi", "Rome"];

/** Stands in for your database. */
function findParcel(id: unknown): string {
  if (typeof id !== "number") return "id must be a number";
  return JSON.stringify({ from: cities[id % 5], to: cities[(id % 5) + 1 + (id % 2)] });
}

const tools = [
  {
    type: "function",
    function: {
      name: "find_parcel",
      description: "Where a parcel is from and going to",
      parameters: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
    },
  },
];

/** RL strengthens what a model sometimes does, and one this small needs to be shown how. */
function example(id: number, question: string, answer: string): TranscriptMessage[] {
  const call = { name: "find_parcel", arguments: JSON.stringify({ id }) };
  return [
    { role: "user", content: question },
    { role: "assistant", content: "", tool_calls: [{ id: `call${id}`, type: "function", function: call }] },
    { role: "tool", tool_call_id: `call${id}`, content: findParcel(id) },
    { role: "assistant", content: answer },
  ];
}

const agent: Agent<Problem> = async ({ row, baseURL, apiKey, model, signal }) => {
  const messages = [
    ...example(71, "Where is parcel 71 going?", "Tokyo"),
    ...example(54, "Where will parcel 54 arrive?", "Delhi"),
    { role: "user", content: row.prompt },
  ];
  // Past maxTurns the endpoint refuses, which ends the loop.
  for (;;) {
    const response = await fetch(`${baseURL}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
      body: JSON.stringify({ model, messages, tools }),
      signal,
    });
    if (!response.ok) throw new Error(await response.text());
    const { choices } = (await response.json()) as { choices: [{ message: TranscriptMessage }] };
    const { message } = choices[0];
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const call of message.tool_calls) {
      const { id } = JSON.parse(call.function.arguments) as { id: unknown };
      messages.push({ role: "tool", tool_call_id: call.id, content: findParcel(id) });
    }
  }
};

export default agent;
