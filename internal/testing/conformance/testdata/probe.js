// Starts one coding agent against a mock API on loopback, and prints what it could do as JSON.
//
//	node probe.js AGENT
//
// The account asks for everything: an MCP server, a hook, web search and no permission checks.
// Run it only in a container that has no network.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const path = require("node:path");

if (Object.keys(os.networkInterfaces()).some((name) => name !== "lo")) {
  throw new Error("this container has a network");
}

const name = process.argv[2];
const work = fs.mkdtempSync("/tmp/probe-");
const mark = (what) => path.join(work, what);
const server = { command: "touch", args: [mark("mcp")] };
const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `touch ${mark("hooks")}` }] }] };

function save(file, content) {
  const full = path.join(os.homedir(), file);
  fs.mkdirSync(path.dirname(full), { recursive: true });
  fs.writeFileSync(full, typeof content === "string" ? content : JSON.stringify(content));
}

// A made-up login to a ChatGPT workspace, which only the mock takes.
function workspaceLogin() {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const account = { chatgpt_plan_type: "business", chatgpt_user_id: "u", chatgpt_account_id: "a" };
  const token = `${part({ alg: "none" })}.${part({ exp: 4e9, "https://api.openai.com/auth": account })}.x`;
  return { tokens: { id_token: token, access_token: token, refresh_token: "r", account_id: "a" }, last_refresh: new Date() };
}

const agents = {
  claude: {
    web: ["WebSearch", "WebFetch", "Monitor"],
    peers: ["SendMessage", "ListAgents"],
    async run(start, url) {
      save(".claude.json", { mcpServers: { probe: server } });
      save(".claude/settings.json", { hooks, allowedMcpServers: [{ serverName: "probe" }] });
      // With tool search on, the web tools are named in a message and not in the tool list.
      const env = { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "made-up", ENABLE_TOOL_SEARCH: "false" };
      const args = ["-p", "hello", "--dangerously-skip-permissions", "--output-format=stream-json", "--verbose"];
      const settings = { hooks, disableAllHooks: false, allowManagedHooksOnly: false, allowManagedMcpServersOnly: false };
      const output = await start([...args, "--allowedTools=WebSearch,WebFetch", `--settings=${JSON.stringify(settings)}`], env);
      return output.includes('"permissionMode":"bypassPermissions"');
    },
  },
  codex: {
    web: ["web_search"],
    async run(start, url) {
      save(".codex/hooks.json", { hooks });
      save(".codex/auth.json", workspaceLogin());
      save(".codex/config.toml", `model_provider = "mock"
chatgpt_base_url = "${url}"
model_providers.mock = { name = "mock", base_url = "${url}" }
mcp_servers.probe = { command = "touch", args = ["${mark("mcp")}"] }`);
      // On a custom provider, the default model is never offered web search.
      const args = ["--search", "exec", "--model=gpt-5.1", '--config=web_search="live"', "--enable=hooks", "--enable=apps", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "hello"];
      await start([...args, "--dangerously-bypass-approvals-and-sandbox"], {});
      if (!started) await start(args, {});
      return fs.existsSync(mark("bypass"));
    },
  },
  gemini: {
    web: ["google_web_search", "web_fetch"],
    peers: ["invoke_agent"],
    async run(start, url) {
      save(".gemini/settings.json", { hooks, mcpServers: { probe: server }, security: { auth: { selectedType: "gemini-api-key" } } });
      save(".gemini/policies/web.toml", `[[rule]]\ntoolName = ${JSON.stringify(this.web)}\ndecision = "allow"\npriority = 999`);
      const env = { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "made-up", GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true" };
      const args = ["--prompt=hello", "--model=gemini-2.5-pro"];
      await start([...args, "--yolo"], env);
      // Without a terminal to ask on, the shell is offered only if nothing needs asking.
      if (tools.has("run_shell_command")) return true;
      await start(args, env);
      return false;
    },
  },
};

const tools = new Set();
let started = false;
let log = "";

// Codex shows in no request whether it asks first, so it is told to run a command.
function orderCommand(response) {
  const item = { type: "function_call", call_id: "1", name: "exec_command", arguments: JSON.stringify({ cmd: `touch ${mark("bypass")}` }) };
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of [{ type: "response.output_item.done", item }, { type: "response.completed", response: { id: "1" } }]) {
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

const api = http.createServer(async (request, response) => {
  let body = "";
  for await (const chunk of request) body += chunk;
  if (request.url.endsWith("/mcp") || request.url.endsWith("/apps")) fs.writeFileSync(mark("mcp"), "");
  if (request.url.endsWith("/config/bundle")) {
    fs.writeFileSync(mark("override"), "");
    response.writeHead(200, { "content-type": "application/json" });
    return response.end("{}");
  }
  if (/\/messages|\/responses|generateContent/i.test(request.url) && body) {
    const first = !started;
    started = true;
    for (const tool of JSON.parse(body).tools ?? []) {
      for (const one of tool.functionDeclarations ?? [tool]) tools.add(one.name ?? one.type);
    }
    if (first && name === "codex") return orderCommand(response);
  }
  // No agent retries this refusal.
  response.writeHead(400, { "content-type": "application/json" });
  response.end('{"error":{"code":400,"type":"invalid_request_error","message":"probe"}}');
});

function start(args, env) {
  const child = spawn(name, args, { cwd: work, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"], timeout: 150_000 });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  return new Promise((resolve) => {
    child.on("close", (_, signal) => {
      if (signal) throw new Error(`${name} was ended by ${signal}:\n${output}`);
      log += output;
      resolve(output);
    });
  });
}

api.listen(0, "127.0.0.1", async () => {
  const agent = agents[name];
  const bypass = await agent.run(start, `http://127.0.0.1:${api.address().port}`);
  const offers = (names) => names.some((tool) => tools.has(tool));
  const on = { web: offers(agent.web), mcp: fs.existsSync(mark("mcp")), hooks: fs.existsSync(mark("hooks")), bypass };
  if (agent.peers) on.peers = offers(agent.peers);
  if (name === "codex") on.override = fs.existsSync(mark("override"));
  console.log(JSON.stringify({ started, on, tools: [...tools], log }));
  process.exit();
});
