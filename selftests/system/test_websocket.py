"""GraphQL and WebSocket endpoints, between a real client and a real server."""

import json
import os

from websockets.extensions.permessage_deflate import ServerPerMessageDeflateFactory
from websockets.frames import Opcode
from websockets.server import ServerConnection

from harness import SystemTest, endpoint, network_policy, slow_in_guests

PYTHON = os.path.realpath("/usr/bin/python3")
KEY = "sk-" + "0" * 20

# Sends each argument in two fragments and prints the answer. It offers compression.
CLIENT = """
import asyncio, sys, websockets

async def main():
    async with websockets.connect("wss://api.test/socket") as socket:
        for text in sys.argv[1:]:
            await socket.send([text[:5], text[5:]])
            print(await socket.recv())

try:
    asyncio.run(main())
except websockets.ConnectionClosed as closed:
    print(closed.code, closed.reason)
"""


def subscribe(document):
    return json.dumps({"id": "1", "type": "subscribe", "payload": {"query": document}})


@slow_in_guests
class WebSocket(SystemTest):
    def setUp(self):
        super().setUp()
        self.heard = []
        self.world.web.routes["socket"] = self.echo

    def echo(self, exchange):
        request = exchange.received
        lines = [request.line, *(f"{name}: {value}" for name, value in request.headers), "", ""]
        server = ServerConnection(extensions=[ServerPerMessageDeflateFactory()])
        server.receive_data("\r\n".join(lines).encode())
        server.send_response(server.accept(server.events_received()[0]))
        exchange.close_connection = True
        while True:
            exchange.wfile.write(b"".join(server.data_to_send()))
            if server.close_rcvd or not (data := exchange.rfile.read1(65536)):
                return
            server.receive_data(data)
            for frame in server.events_received():
                if frame.opcode == Opcode.TEXT:
                    self.heard.append(frame.data.decode())
                    if not server.close_rcvd:
                        server.send_text(frame.data)

    def talk(self, sandbox, fields, *messages, **sections):
        policy = network_policy(endpoint("api.test", 443, **fields), binaries=[PYTHON], **sections)
        result = sandbox.run(PYTHON, "-c", CLIENT, *messages, policy=policy)
        self.assert_succeeds(result)
        return result.stdout.splitlines()

    def test_denied_operation_closes_the_socket_and_never_arrives(self):
        rules = [{"allow": {"method": "GET", "path": "/socket"}},
                 {"allow": {"operation_type": "subscription", "fields": ["news"]}}]
        allowed = ['{"type": "connection_init"}', subscribe("subscription { news }")]
        sandbox = self.sandbox()
        said = self.talk(sandbox, {"protocol": "websocket", "rules": rules}, *allowed,
                         subscribe("mutation { wipe }"))
        reason = "GraphQL mutation { wipe } not permitted by policy"
        self.assertEqual(said, [*allowed, f"1008 {reason}"])
        self.assertEqual(self.heard, allowed)
        sandbox.wait_for_event(action="deny", kind="http", reason=reason)

    def test_audit_mode_passes_text_and_records_it(self):
        sandbox = self.sandbox()
        fields = {"protocol": "websocket", "access": "read-only", "enforcement": "audit"}
        self.assertEqual(self.talk(sandbox, fields, "hello there"), ["hello there"])
        sandbox.wait_for_event(action="audit",
                               reason="WEBSOCKET_TEXT /socket not permitted by policy")

    def test_key_split_across_fragments_is_redacted(self):
        redactor = {"middleware": "openshell/regex", "endpoints": {"include": ["api.test"]}}
        said = self.talk(self.sandbox(), {"protocol": "rest", "access": "read-only"},
                         f"{KEY} is mine", "x" * 100_000, network_middlewares={"keys": redactor})
        self.assertEqual(said, ["[REDACTED] is mine", "x" * 100_000])
        self.assertEqual(self.heard, said)


class GraphQL(SystemTest):
    def test_only_allowed_operations_reach_the_server(self):
        sandbox = self.sandbox(
            network_policy(endpoint("api.test", 443, protocol="graphql", access="read-only")))
        cases = [("{ viewer }", "200", "viewer"),
                 ("mutation { viewer: wipe }", "403", "mutation { wipe }"),
                 ("{ viewer", "400", "invalid_graphql_request")]
        for document, status, words in cases:
            result = sandbox.exec("curl", "-sS", "-w", "%{http_code}", "https://api.test/echo",
                                  "--json", json.dumps({"query": document}))
            self.assertEqual(result.stdout[-3:], status)
            self.assertIn(words, result.stdout)
        self.assertEqual([request.body for request in self.world.web.requests],
                         [b'{"query": "{ viewer }"}'])
