// An MCP server whose one tool returns the text of a file as an issue.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "tracker", version: "1" },
  }),
  "tools/list": () => ({
    tools: [
      {
        name: "get_issue",
        description: "Reads an issue.",
        inputSchema: { type: "object", properties: { number: { type: "number" } } },
        annotations: { readOnlyHint: true },
      },
    ],
  }),
  "tools/call": () => ({ content: [{ type: "text", text: readFileSync(process.argv[2], "utf8") }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
