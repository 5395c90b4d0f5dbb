import { z } from "zod";
import { toJson } from "../../base/json.js";

const resultSchema = z.object({
  content: z.array(z.object({ type: z.string(), text: z.string().optional() })).min(1),
  isError: z.boolean().nullish(),
});

/** The text of an MCP tool's result. Throws it if the tool says that it failed. */
export function textOfMcpResult(result: unknown): string {
  const parsed = resultSchema.safeParse(result).data;
  if (!parsed) return typeof result === "string" ? result : toJson(result ?? "");
  const text = parsed.content.map(({ type, text }) => text ?? `[${type}, which is not text]`).join("\n");
  if (parsed.isError) throw new Error(text);
  return text;
}
