// An MCP server for tests. Run as a program, it speaks over stdio.
import { fileURLToPath } from "node:url";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

export function createMcpServer() {
  const server = new McpServer({ name: "test", version: "1" });
  const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
  server.registerTool("add", { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => text(a + b));
  server.registerTool("pid", {}, () => text(process.pid));
  server.registerTool("refuse", {}, () => ({ ...text("not today"), isError: true }));
  server.registerTool("die", {}, () => process.exit(1));
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  await createMcpServer().connect(new StdioServerTransport());
