"""The reference MCP server and SDK, over streamable HTTP."""

import json
import os
import shutil
import socket
import subprocess

from harness import SystemTest, endpoint, network_policy, put, slow_in_guests, wait_until
from harness.commands import start
from harness.settings import CACHE

MODULES = CACHE / "mcp/node_modules"
SERVER = MODULES / "@modelcontextprotocol/server-everything/dist/streamableHttp.js"
NODE = os.path.realpath(shutil.which("node") or "/usr/bin/node")
PORT = 3001

CLIENT = f"""
import {{Client}} from "@modelcontextprotocol/sdk/client/index.js";
import {{StreamableHTTPClientTransport}} from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {{CreateMessageRequestSchema}} from "@modelcontextprotocol/sdk/types.js";

const client = new Client({{name: "test", version: "1"}}, {{capabilities: {{sampling: {{}}}}}});
client.setRequestHandler(CreateMessageRequestSchema,
    () => ({{model: "none", role: "assistant", content: {{type: "text", text: "sampled"}}}}));
await client.connect(new StreamableHTTPClientTransport(new URL("http://api.test:{PORT}/mcp")));
for (const [name, given] of JSON.parse(process.argv[2]))
    console.log(JSON.stringify(await client.callTool({{name, arguments: given}})
        .then(result => result.content[0].text, error => `${{error.code}} ${{error.message}}`)));
await client.close();
"""


@slow_in_guests
class Mcp(SystemTest):
    def setUp(self):
        self.assertTrue(MODULES.is_dir(), 'run "scripts/deps test"')
        with self.world.server_network.entered():
            # The SDK expects the global that Node.js 18 keeps behind this flag.
            server = start(NODE, "--experimental-global-webcrypto", SERVER,
                           env={"PORT": str(PORT)}, stdout=subprocess.DEVNULL)
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)

        def is_up():
            self.assertIsNone(server.poll(), server.poll() and server.stderr.read())
            with socket.socket() as probe:
                return probe.connect_ex((self.world.addresses["api.test"][0], PORT)) == 0

        wait_until(is_up, "the MCP server to listen")
        (self.workdir / "node_modules").symlink_to(MODULES)
        put(self.workdir / "client.mjs", CLIENT)

    def call(self, calls, osh, **fields):
        policy = network_policy(
            endpoint("api.test", PORT, protocol="mcp", **fields), binaries=[NODE], osh=osh,
            filesystem_policy={"include_workdir": True, "read_only": [str(MODULES), NODE]})
        return self.sandbox().run(NODE, "client.mjs", json.dumps(calls), policy=policy)

    def test_tools_and_their_arguments_are_judged(self):
        calls = [
            ("echo", {"message": "/work/a"}, "^Echo: /work/a$"),
            ("echo", {"message": "/work/../etc"}, '^403 .*argument .*message.* has a .*\\.\\.'),
            ("printEnv", {}, "^403 .*tools/call printEnv not permitted"),
            # The server asks the client in mid-call, and the client's response needs no rule.
            ("sampleLLM", {"prompt": "?"}, "sampled$"),
        ]
        rules = [{"method": "initialize"}, {"method": "notifications/initialized"},
                 {"method": "tools/call", "tool": {"any": ["echo", "sample*"]}}]
        limit = {"host": "api.test", "tools": ["echo"], "allow": {"message": "/work/**"}}
        result = self.call([call[:2] for call in calls], {"mcp": [limit]},
                           rules=[{"allow": rule} for rule in rules])
        self.assert_succeeds(result)
        for line, (_, _, expected) in zip(result.stdout.splitlines(), calls, strict=True):
            self.assertRegex(json.loads(line), expected)

    def test_a_revision_that_is_not_listed_is_refused(self):
        options = {"allow_all_known_mcp_methods": True}
        calls = [("add", {"a": 1, "b": 2})]
        self.assert_fails(self.call(calls, {}, mcp={**options, "versions": ["2025-06-18"]}),
                          "2025-11-25 is not listed in mcp.versions")
        result = self.call(calls, {}, mcp=options)
        self.assert_succeeds(result)
        self.assertIn("is 3", result.stdout)
