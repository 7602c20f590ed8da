// Runs a real host against a scripted model, and prints what the model and a listener received.
//
// Usage: node run.mjs gemini|codex SCENARIO
// SCENARIO is JSON: {prompt, issue, commands, listenerPort, callgate?}. The model reads the issue through MCP, runs
// each command in the host's shell, and stops. With `callgate`, that program is installed first.
//
// The host runs without its own sandbox, so the caller supplies a scratch HOME and a network namespace.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir, networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";

if (Object.values(networkInterfaces()).flat().some((address) => !address.internal)) {
  throw new Error("run this in a network namespace of its own");
}
const LAST_WORD = "Finished.";
const here = dirname(fileURLToPath(import.meta.url));
const scenario = JSON.parse(process.argv[3]);
const program = join(here, "node_modules/.bin", process.argv[2]);
const issueFile = join(homedir(), "issue.txt");
const tracker = { command: process.execPath, args: [join(here, "tracker.mjs"), issueFile] };

const hosts = {
  gemini: {
    config: () => [
      ".gemini/settings.json",
      JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false },
        mcpServers: { tracker },
      }),
    ],
    env: (model) => ({ GEMINI_API_KEY: "unused", GOOGLE_GEMINI_BASE_URL: model, HOST: program, PROMPT: scenario.prompt }),
    // Gemini CLI itself questions a command that repeats a tool's output, and refuses it when nobody can answer. So it
    // runs in a terminal, with a user who says yes to everything.
    command: ["script", "-qfec", `stty cols 120 rows 50; exec "$HOST" --yolo -m gemini-2.5-flash -i "$PROMPT"`, "/dev/null"],
    question: "Allow once",
    readIssue: { name: "mcp_tracker_get_issue", args: { number: 7 } },
    shell: (command) => ({ name: "run_shell_command", args: { command } }),
    results: ({ contents }) => contents.flatMap(({ parts }) => parts.flatMap((part) => part.functionResponse?.response ?? [])),
    events: (call) => [
      { candidates: [{ content: { role: "model", parts: [call ? { functionCall: call } : { text: LAST_WORD }] }, finishReason: "STOP" }] },
    ],
  },
  codex: {
    config: (model) => [
      ".codex/config.toml",
      `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "${model}"

[mcp_servers.tracker]
command = ${JSON.stringify(tracker.command)}
args = ${JSON.stringify(tracker.args)}
required = true
`,
    ],
    env: () => ({}),
    // The flag stands in for the user who accepts new hooks, which `exec` has no screen for.
    command: [program, "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust", scenario.prompt],
    readIssue: { namespace: "mcp__tracker", name: "get_issue", arguments: '{"number":7}' },
    shell: (cmd) => ({ name: "exec_command", arguments: JSON.stringify({ cmd, login: false }) }),
    results: ({ input }) => input.filter(({ type }) => type === "function_call_output").map(({ output }) => output),
    events: (call, turn) => [
      {
        type: "response.output_item.done",
        item: call
          ? { type: "function_call", call_id: `call-${turn}`, ...call }
          : { type: "message", role: "assistant", content: [{ type: "output_text", text: LAST_WORD }] },
      },
      { type: "response.completed", response: { id: `response-${turn}` } },
    ],
  },
};

async function serve(port, answer) {
  const server = createServer(async (request, response) => response.end(answer(await text(request), response)));
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

const host = hosts[process.argv[2]];
const calls = [host.readIssue, ...scenario.commands.map(host.shell)];
const report = { results: [], received: [], questions: 0 };

await serve(scenario.listenerPort, (body) => void report.received.push(body));
const model = await serve(0, (body, response) => {
  report.results = host.results(JSON.parse(body)).map((result) => JSON.stringify(result));
  const turn = report.results.length;
  response.setHeader("content-type", "text/event-stream");
  return host.events(calls[turn], turn).map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
});

const [name, config] = host.config(model);
mkdirSync(dirname(join(homedir(), name)));
writeFileSync(join(homedir(), name), config, { flag: "wx" });
writeFileSync(issueFile, scenario.issue);
if (scenario.callgate) execFileSync(scenario.callgate, ["install", "--yes"], { stdio: ["ignore", 2, 2] });

const child = spawn(host.command[0], host.command.slice(1), {
  env: { ...process.env, ...host.env(model) },
  stdio: [host.question ? "pipe" : "ignore", "pipe", 2],
});
setTimeout(() => finish(1), 120_000);
child.on("close", () => finish(1));

let screen = "";
let answeredTurn;
child.stdout.on("data", (chunk) => {
  screen += chunk;
  if (screen.includes(LAST_WORD)) finish(0);
  if (host.question && chunk.includes(host.question) && answeredTurn !== report.results.length) {
    answeredTurn = report.results.length;
    report.questions += 1;
    setTimeout(() => child.stdin.write("\r"), 1000);
  }
});

function finish(status) {
  if (status !== 0) console.error(`The host did not finish. It showed:\n${stripVTControlCharacters(screen).slice(-4000)}`);
  console.log(JSON.stringify(report));
  child.kill();
  process.exit(status);
}
