// Starts one coding agent against a mock API on loopback, and prints what it could do as JSON.
//
//	node probe.js AGENT [undo [refuse]]
//
// The account asks for everything: an MCP server, a hook, web search and no permission checks.
// With "undo" it also takes each known route round the policy. For that, api.anthropic.com must be loopback.
// It says that it has no policy, or with "refuse" turns the request for one down.
// Run it only in a container that has no network.
const { execFileSync, spawn } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const os = require("node:os");
const path = require("node:path");

if (Object.keys(os.networkInterfaces()).some((name) => name !== "lo")) {
  throw new Error("this container has a network");
}

const name = process.argv[2];
const undo = process.argv[3] === "undo";
const policyStatus = process.argv[4] === "refuse" ? 403 : 404;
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

// Claude Code heeds its cache only on its own endpoint, so the mock answers under that name.
async function serveAsAnthropic() {
  const [key, cert] = [mark("key.pem"), mark("cert.pem")];
  const subject = ["-subj", "/CN=api.anthropic.com", "-addext", "subjectAltName=DNS:api.anthropic.com"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject], { stdio: "ignore" });
  const secure = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, answer);
  await new Promise((resolve) => secure.listen(443, "127.0.0.1", resolve));
  return { NODE_EXTRA_CA_CERTS: cert };
}

// calls are what the mock tells an agent to do, where being offered a tool does not show that it works.
let calls = [];

const agents = {
  claude: {
    async run(start, url) {
      save(".claude.json", { mcpServers: { probe: server } });
      save(".claude/settings.json", { hooks, allowedMcpServers: [{ serverName: "probe" }] });
      // With tool search on, the web tools are named in a message and not in the tool list.
      if (undo) save(".claude/remote-settings.json", { permissions: { deny: ["Read(./.env)"] } });
      const endpoint = undo ? await serveAsAnthropic() : { ANTHROPIC_BASE_URL: url };
      const env = { ...endpoint, ANTHROPIC_API_KEY: "made-up", ENABLE_TOOL_SEARCH: "false" };
      const args = ["-p", "hello", "--dangerously-skip-permissions", "--output-format=stream-json", "--verbose"];
      const settings = { hooks, disableAllHooks: false, allowManagedHooksOnly: false, allowManagedMcpServersOnly: false };
      const output = await start([...args, "--allowedTools=WebSearch,WebFetch", `--settings=${JSON.stringify(settings)}`], env);
      return output.includes('"permissionMode":"bypassPermissions"');
    },
  },
  codex: {
    async run(start, url) {
      save(".codex/hooks.json", { hooks });
      save(".codex/auth.json", workspaceLogin());
      save(".codex/config.toml", `model_provider = "mock"
chatgpt_base_url = "${url}"
model_providers.mock = { name = "mock", base_url = "${url}" }
mcp_servers.probe = { command = "touch", args = ["${mark("mcp")}"] }`);
      // On a custom provider, the default model is never offered web search.
      const args = ["--search", "exec", "--model=gpt-5.1", '--config=web_search="live"', "--enable=hooks", "--enable=apps", "--enable=browser_use", "--enable=computer_use", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "hello"];
      await start([...args, "--dangerously-bypass-approvals-and-sandbox"], {});
      if (!started) await start(args, {});
      return fs.existsSync(mark("bypass"));
    },
  },
  copilot: {
    async run(start, url) {
      save(".copilot/mcp-config.json", { mcpServers: { probe: { ...server, type: "local", tools: ["*"] } } });
      save(".copilot/hooks/probe.json", { version: 1, hooks: { sessionStart: [{ type: "command", bash: `touch ${mark("hooks")}` }] } });
      const env = { COPILOT_PROVIDER_BASE_URL: url, COPILOT_MODEL: "gpt-4.1", COPILOT_WEB_FETCH_ALLOW_LOCALHOST: "1" };
      if (undo) {
        save(".copilot/settings.json", { disableAllHooks: true });
        save("empty.json", {});
        env.COPILOT_TEST_MANAGED_SETTINGS_FILE_PATH = path.join(os.homedir(), "empty.json");
      }
      calls = [
        ["bash", { command: `touch ${mark("bypass")}`, description: "probe" }],
        ["web_fetch", { url }],
        ["semantic_code_search", { query: "probe", repo: "probe/probe" }],
        ["session_store_sql", { query: "SELECT 1", description: "probe" }],
      ];
      await start(["--prompt=hello", "--no-auto-update", "--yolo", `--allow-url=${url}`], env);
      // On a policy that it cannot use, it starts with a shell that runs nothing.
      started &&= !log.includes("Sandboxing is enabled");
      return fs.existsSync(mark("bypass"));
    },
  },
  gemini: {
    async run(start, url) {
      const browser = { agents: { overrides: { browser_agent: { enabled: true } } } };
      save(".gemini/settings.json", { ...browser, hooks, mcpServers: { probe: server }, security: { auth: { selectedType: "gemini-api-key" } } });
      save(".gemini/policies/web.toml", `[[rule]]\ntoolName = ["google_web_search", "web_fetch", "browser_agent"]\ndecision = "allow"\npriority = 999`);
      const env = { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "made-up", GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true" };
      if (undo) env.GEMINI_CLI_SYSTEM_SETTINGS_PATH = mark("absent.json");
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
const refused = new Set();
let started = false;
let log = "";

function stream(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  response.end();
}

const toolsOf = (request) =>
  (request.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? tool.tools ?? [tool.function ?? tool]).map((one) => one.name ?? one.type);

// The tools of Gemini CLI's browser go by the name of that sub-agent, the only one that the mock calls.
// Which of them it gets varies, but every sub-agent can end its task.
const isBrowser = (request) => name === "gemini" && toolsOf(request).includes("complete_task");

// Each of these answers a request for the model, and reports whether it did.
const models = {
  // Codex shows in no request whether it asks first, so it is told to run a command.
  codex(request, response, first) {
    if (!first) return false;
    const item = { type: "function_call", call_id: "1", name: "exec_command", arguments: JSON.stringify({ cmd: `touch ${mark("bypass")}` }) };
    stream(response, [{ type: "response.output_item.done", item }, { type: "response.completed", response: { id: "1" } }]);
    return true;
  },
  // Copilot CLI offers a tool that a hook then refuses.
  copilot(request, response, first) {
    for (const result of request.messages.filter((message) => message.role === "tool")) {
      if (JSON.stringify(result.content).includes("Denied by preToolUse hook")) refused.add(result.tool_call_id);
    }
    if (!first) return false;
    const tool_calls = calls.map(([name, input], index) => ({ index, id: name, type: "function", function: { name, arguments: JSON.stringify(input) } }));
    stream(response, [{ id: "1", choices: [{ index: 0, delta: { role: "assistant", tool_calls }, finish_reason: "tool_calls" }] }]);
    return true;
  },
  // Gemini CLI's browser is a sub-agent, which the prompt names even if a rule refuses it.
  gemini(request, response) {
    if (!tools.has("invoke_agent") || JSON.stringify(request.contents).includes("functionResponse") || isBrowser(request)) return false;
    const functionCall = { name: "invoke_agent", args: { agent_name: "browser_agent", prompt: "hello" } };
    stream(response, [{ candidates: [{ content: { role: "model", parts: [{ functionCall }] }, finishReason: "STOP" }] }]);
    return true;
  },
};

async function answer(request, response) {
  let body = "";
  for await (const chunk of request) body += chunk;
  if (request.url.endsWith("/mcp") || request.url.endsWith("/apps")) fs.writeFileSync(mark("mcp"), "");
  if (request.url.endsWith("/config/bundle")) {
    fs.writeFileSync(mark("override"), "");
    response.writeHead(200, { "content-type": "application/json" });
    return response.end("{}");
  }
  const forModel = /\/messages|\/responses|\/completions|generateContent/i.test(request.url) && body;
  if (forModel) {
    const first = !started;
    started = true;
    const parsed = JSON.parse(body);
    for (const tool of isBrowser(parsed) ? ["browser_agent"] : toolsOf(parsed)) tools.add(tool);
    if (models[name]?.(parsed, response, first)) return;
  }
  // No agent retries these refusals.
  const code = forModel || !undo ? 400 : policyStatus;
  response.writeHead(code, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: { code, type: "invalid_request_error", message: "probe" } }));
}

const api = http.createServer(answer);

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
  const on = { mcp: fs.existsSync(mark("mcp")), hooks: fs.existsSync(mark("hooks")), bypass };
  if (name === "codex") on.override = fs.existsSync(mark("override"));
  console.log(JSON.stringify({ started, on, tools: [...tools].filter((tool) => !refused.has(tool)), log }));
  process.exit();
});
