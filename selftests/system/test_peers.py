"""HTTP/1.1 and HTTP/2 through the proxy, between clients and servers that others wrote."""

import itertools
import os
import re
from pathlib import Path

from harness import SystemTest, endpoint, network_policy, put, slow_in_guests, wait_until
from harness.peers import (HOST, NGHTTPD, NGHTTPD_CLEARTEXT, NGINX_HTTP1, NGINX_HTTP2, TRAILER,
                           nghttpd, nginx, serving)
from harness.web import pattern

NODE_HTTP1, NODE_HTTP2 = 9011, 9012
CURL_VERSIONS = {"--http1.1": "1.1", "--http2": "2"}
DESCRIPTORS_MAX = 8192
GIGABYTE = 10**9
# Larger than any flow-control window that the peers start with.
TEXT = pattern(300_000).decode()

POLICY = network_policy(
    *(endpoint(HOST, port, protocol="rest", access="full",
               deny_rules=[{"method": "*", "path": "/denied"}])
      for port in (NGINX_HTTP1, NGINX_HTTP2, NGHTTPD, NGHTTPD_CLEARTEXT, NODE_HTTP1, NODE_HTTP2)),
    binaries=["/**"])

NODE_SERVER = """
const [address, http1, http2, key, cert] = process.argv.slice(1);
const fs = require("fs"), identity = {key: fs.readFileSync(key), cert: fs.readFileSync(cert)};
function answer(request, response) {
    let size = 0;
    if (request.url == "/count") {
        request.on("data", data => size += data.length).on("end", () => response.end(`${size}`));
    } else if (request.url == "/hinted") {
        request.stream.additionalHeaders({":status": 103});
        response.end();
    } else if (request.url == "/unfinished") {
        response.write("start\\n");
    } else if (request.url != "/deaf") {
        response.writeHead(200, {"content-type": "application/grpc", "x-te": request.headers.te});
        response.addTrailers({"grpc-status": "0"});
        request.on("data", data => response.write(`${request.url} ${data}`.toUpperCase()));
        request.on("end", () => response.end());
    }
}
require("https").createServer(identity, answer).listen(http1, address, () =>
    require("http2").createSecureServer(identity, answer).listen(http2, address));
"""

NODE_GET = """
const session = require("http2").connect(process.argv[1]);
session.request({":path": "/text"}).on("end", () => session.close()).pipe(process.stdout);
"""

# Each message waits for the answer to the last, so a proxy that holds either body hangs it.
NODE_CALL = """
const {once} = require("events"), session = require("http2").connect(process.argv[1]);
const open = path => session.request(
    {":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers"});
(async () => {
    const call = open("/chat"), trailers = once(call, "trailers");
    call.on("response", head => console.log(head[":status"], head["x-te"]));
    for (const step of process.argv.slice(2)) {
        if (step.startsWith("/")) {
            const [head] = await once(open(step).end("aside").resume(), "response");
            console.log(step, head[":status"]);
        } else {
            call.write(step);
            console.log(`${await once(call, "data")}`);
        }
    }
    call.end();
    console.log("status", (await trailers)[0]["grpc-status"]);
    session.close();
})();
"""

CROWD = f"""
import resource, socket, sys
_, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
address = socket.gethostbyname("{HOST}")
crowd = []
for _ in range({DESCRIPTORS_MAX} + 50):
    crowd.append(socket.create_connection((address, {NGINX_HTTP2})))
    crowd[-1].send(b"GET / HTTP/1.1\\r\\n")
print(flush=True)
sys.stdin.read()
"""


def url(port, path=""):
    return f"{'http' if port == NGHTTPD_CLEARTEXT else 'https'}://{HOST}:{port}{path}"


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@slow_in_guests
class Peers(SystemTest):
    def setUp(self):
        self.site = self.world.directory("site")
        (self.site / "text").write_text(TEXT)
        self.enterContext(nginx(self.world, self.site))
        self.box = self.sandbox(POLICY)

    def node_server(self):
        address, certificate = self.world.addresses[HOST][0], self.world.certificate
        return serving(self.world, address, NODE_HTTP2, "node", "-e", NODE_SERVER, address,
                       NODE_HTTP1, NODE_HTTP2, certificate.key, certificate.path)

    def curl(self, *arguments):
        return self.box.exec("curl", "-fsS", *arguments)

    def start_proxy(self):
        before = self.osh.proxies()
        self.assert_succeeds(self.curl(url(NGINX_HTTP2, "/text")), TEXT)
        (pid,) = self.osh.proxies() - before
        return pid

    def test_every_client_reaches_every_server_in_its_own_version(self):
        self.enterContext(nghttpd(self.world, self.site))
        for port in NGINX_HTTP1, NGINX_HTTP2, NGHTTPD:
            with self.subTest(port=port):
                for flag, version in CURL_VERSIONS.items():
                    self.assert_succeeds(
                        self.curl(flag, "-w", "%{http_version}", url(port, "/text")),
                        TEXT + version)
                    self.assert_fails(self.curl(flag, url(port, "/denied")), "403")
                self.assert_succeeds(self.box.exec("nghttp", url(port, "/text")), TEXT)
                self.assert_succeeds(self.box.exec("node", "-e", NODE_GET, url(port)), TEXT)
        self.assert_succeeds(self.curl("--http2", url(NGINX_HTTP1, "/protocol")), "HTTP/1.1\n")
        self.assert_succeeds(self.curl("--http2", url(NGINX_HTTP2, "/protocol")), "HTTP/2.0\n")

    def test_upload_arrives_whole_with_or_without_a_length(self):
        put(self.workdir / "text", TEXT)
        for flag, port, source in itertools.product(CURL_VERSIONS, (NGINX_HTTP1, NGINX_HTTP2),
                                                    ("text", "-")):
            with self.subTest(flag=flag, port=port, source=source):
                name = f"{port}{flag}{source}"
                self.assert_succeeds(self.box.exec(
                    "sh", "-c", f"cat text | curl -fsS {flag} -T {source} {url(port)}/{name}"))
                self.assertEqual((self.site / name).read_text(), TEXT)

    def test_trailers_pass_with_and_without_tls(self):
        for port in NGHTTPD, NGHTTPD_CLEARTEXT:
            with self.subTest(port=port), nghttpd(self.world, self.site, tls=port == NGHTTPD):
                frames = self.box.exec("nghttp", "-nv", url(port, "/text")).check().stdout
                self.assertIn(TRAILER, frames.rpartition("recv DATA frame")[2])

    def test_trailers_pass_to_a_client_of_the_other_version(self):
        with nghttpd(self.world, self.site, tls=True):
            result = self.curl("--http1.1", "--raw", url(NGHTTPD, "/text"))
        self.assertIn(TRAILER, result.check().stdout.rpartition("\n0\r\n")[2])

    def test_early_hints_reach_only_a_client_that_speaks_http2(self):
        self.enterContext(self.node_server())
        for flag, first in ("--http2", "HTTP/2 103"), ("--http1.1", "HTTP/1.1 200"):
            heads = self.curl(flag, "-i", url(NODE_HTTP2, "/hinted")).check().stdout
            self.assertEqual(heads[:len(first)], first)

    def call(self, *steps):
        with self.node_server():
            result = self.box.exec("node", "-e", NODE_CALL, url(NODE_HTTP2), *steps)
        return result.check().stdout.splitlines()

    def test_grpc_call_streams_both_ways_at_once(self):
        self.assertEqual(self.call("one", "two"),
                         ["200 trailers", "/CHAT ONE", "/CHAT TWO", "status 0"])

    def test_denial_ends_only_its_own_stream(self):
        self.assertEqual(self.call("one", "/denied", "two", "/allowed"), [
            "200 trailers", "/CHAT ONE", "/denied 403", "/CHAT TWO", "/allowed 200", "status 0"])

    def test_gigabyte_in_each_direction_leaves_memory_flat(self):
        self.enterContext(self.node_server())
        for directory in self.site, self.workdir:
            os.truncate(put(directory / "large", ""), GIGABYTE)
        pid = self.start_proxy()
        before = peak_memory(pid)
        for flag, source, sink in (("--http1.1", NGINX_HTTP1, NODE_HTTP1),
                                   ("--http2", NGINX_HTTP2, NODE_HTTP2)):
            self.assert_succeeds(self.curl(flag, "-o", "/dev/null", "-w", "%{size_download}",
                                           url(source, "/large")), str(GIGABYTE))
            for framing in "Expect: 100-continue", "Transfer-Encoding: chunked":
                upload = self.curl(flag, "-H", framing, "-T", "large", url(sink, "/count"))
                self.assert_succeeds(upload, str(GIGABYTE))
            self.assertLess(peak_memory(pid) - before, 8 * 10**6, flag)

    def test_peer_that_does_not_read_holds_the_other_back(self):
        self.enterContext(self.node_server())
        for directory in self.site, self.workdir:
            os.truncate(put(directory / "large", ""), GIGABYTE)
        pid = self.start_proxy()
        before = peak_memory(pid)
        for flag, (source, sink) in itertools.product(
                CURL_VERSIONS, ((NGINX_HTTP1, NODE_HTTP1), (NGINX_HTTP2, NODE_HTTP2))):
            for transfer in (["--limit-rate", "1k", "-o", "/dev/null", url(source, "/large")],
                             ["-T", "large", url(sink, "/deaf")]):
                self.assert_fails(self.curl(flag, "-m", "0.4", *transfer), "timed out", status=28)
                self.assertLess(peak_memory(pid) - before, 8 * 10**6, (flag, transfer))

    def test_body_of_a_server_that_dies_gets_no_clean_end(self):
        for flag, port in itertools.product(CURL_VERSIONS, (NODE_HTTP1, NODE_HTTP2)):
            with self.subTest(flag=flag, port=port), self.node_server() as server:
                with self.box.start_exec("curl", "-sN", "-m", 20, flag,
                                         url(port, "/unfinished")) as curl:
                    self.assertEqual(curl.stdout.readline(), b"start\n")
                    server.kill()
                    # Cut short, an error on the HTTP/2 stream, or a reset.
                    self.assertIn(curl.wait(), (18, 92, 56))

    def test_proxy_outlives_running_out_of_descriptors(self):
        pid = self.start_proxy()
        with self.box.start_exec("python3", "-c", CROWD) as crowd:
            self.assertEqual(crowd.stdout.readline(), b"\n")
            wait_until(lambda: len(os.listdir(f"/proc/{pid}/fd")) == DESCRIPTORS_MAX, "no room")
        for flag in CURL_VERSIONS:
            self.assert_succeeds(self.curl("--retry", 3, flag, url(NGINX_HTTP2, "/text")), TEXT)
        self.assertIn(pid, self.osh.proxies())
