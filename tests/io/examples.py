#!/usr/bin/env python3
"""examples.py NAME PROGRAM: tests a network example on loopback."""

import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

LIMIT = 30  # seconds for any one step
ANY_PORT = "127.0.0.1:0"


@dataclass
class Server:
    process: "subprocess.Popen[bytes]"
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), LIMIT)


@contextmanager
def serving(*command: str) -> Iterator[Server]:
    """Runs a server that prints its address on a line of its own."""
    with subprocess.Popen(command, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            line = next(line for line in process.stdout if b"0.0.1:" in line)
            yield Server(process, int(line.rpartition(b":")[2]))
            assert process.poll() in (None, 0), "the server died"
        finally:
            process.kill()


def run(*command: str, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE,
                          timeout=LIMIT, check=True).stdout


def curl(*arguments: str, given: bytes = b"") -> bytes:
    return run("curl", "-q", "-sS", "--noproxy", "*", *arguments, given=given)


def read_to_end(peer: socket.socket) -> bytes:
    return b"".join(iter(lambda: peer.recv(1 << 16), b""))


def reset(peer: socket.socket) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                    struct.pack("ii", 1, 0))
    peer.close()


def test_http(program: str) -> None:
    def ask(request: bytes, piece: int = 1 << 20) -> bytes:
        with server.connect() as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start in range(0, len(request), piece):
                peer.sendall(request[start:start + piece])
            return read_to_end(peer)

    with serving(program, ANY_PORT) as server, server.connect() as stalled:
        stalled.sendall(b"GET / HT")
        url = f"http://127.0.0.1:{server.port}/"
        assert curl("-w", "%{num_connects}", url, url + "?again") == \
            b"Hello, world!\n1Hello, world!\n0"
        assert curl("-w", "%{http_code}", url + "absent") == b"404"
        body = os.urandom(1 << 20)
        assert curl("--data-binary", "@-", "-H", "Expect: 100-continue",
                    url + "echo", given=body) == body

        pipelined = b"HEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n"
        for piece in (1, 1000):
            replies = ask(pipelined, piece)
            assert replies.count(b"200 OK") == 2, replies
            assert replies.count(b"Hello") == 1, replies
        for status, header in ((400, b"Content-Length: -1"),
                               (400, b"no colon"),
                               (411, b"Transfer-Encoding: chunked"),
                               (413, b"Content-Length: " + b"9" * 30),
                               (431, b"Long: " + b"x" * 100_000)):
            reply = ask(b"POST /echo HTTP/1.1\r\n" + header + b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 %d " % status), reply
        for _ in range(20):
            rude = server.connect()
            rude.sendall(b"GET / HTTP/1.1\r\n\r\n" * 50)
            reset(rude)

        assert curl("--parallel", "--parallel-immediate", "--parallel-max",
                    "20", "--no-progress-meter", url + "?[1-300]") == \
            b"Hello, world!\n" * 300

        for _ in range(10):  # on a loaded machine, a second may pass unused
            report = run("wrk", "-t1", "-c20", "-d1s", "--timeout=20s", url)
            assert b"errors" not in report and b"Non-2xx" not in report, report
            if b" 0 requests in" not in report:
                break
        assert re.search(rb"[1-9]\d* requests in", report), report


def test_chat(program: str) -> None:
    for seconds in ("5m", "1e30"):
        refusal = subprocess.run([program, ANY_PORT, seconds], timeout=LIMIT,
                                 stderr=subprocess.PIPE)
        assert refusal.returncode == 2 and b"seconds" in refusal.stderr

    with serving(program, ANY_PORT, "0.1") as server, server.connect() as mute:
        assert read_to_end(mute) == b"1 joined\nidle for too long\n"

    with serving(program, ANY_PORT) as server, server.connect() as talker:
        heard = talker.makefile("rb")
        assert heard.readline() == b"1 joined\n"
        with server.connect() as slow:
            assert heard.readline() == b"2 joined\n"
            slow.sendall(b"x" * 5000 + b"\n100%s\r\n")
            assert heard.readline() == b"2: 100%s\n"

            lines: list[bytes] = []
            said = b"y" * 1000 + b"\n"
            for _ in range(2000):  # at most 64 MB
                talker.sendall(said * 32)
                lines = [heard.readline() for _ in range(32)]
                if b"2 left\n" in lines:
                    break
                assert lines == [b"1: " + said] * 32
            assert b"2 left\n" in lines, "the slow member was not evicted"

        server.process.terminate()
        assert heard.read().endswith(b"the server is stopping\n")
        assert server.process.communicate(timeout=LIMIT)[0] == \
            b"evicted 2\nstopped\n"
        assert server.process.returncode == 0


def test_proxy(program: str) -> None:
    def reverse(listener: socket.socket) -> None:
        with listener.accept()[0] as peer:
            peer.sendall(read_to_end(peer)[::-1])

    def is_reset(peer: socket.socket) -> bool:
        with suppress(ConnectionResetError):
            read_to_end(peer)
            return False
        return True

    target = socket.create_server(("127.0.0.1", 0))
    target.settimeout(LIMIT)
    address = f"localhost:{target.getsockname()[1]}"
    with serving(program, ANY_PORT, address) as server, target:
        for sent in (b"", b"short", os.urandom(8 << 20)):
            reverser = threading.Thread(target=reverse, args=[target])
            reverser.start()
            with server.connect() as client:
                client.sendall(sent)
                client.shutdown(socket.SHUT_WR)
                assert read_to_end(client) == sent[::-1]
            reverser.join()
        with server.connect() as client:
            reset(target.accept()[0])
            assert is_reset(client)


def test_tls(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = f"{folder}/certificate.pem", f"{folder}/key.pem"
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes",
            "-subj", "/CN=localhost", "-keyout", key, "-out", certificate)

        def client(host: str, port: int) -> bytes:
            return run(program, "client", host, str(port), certificate, "abc")

        with serving(program, "server", ANY_PORT, certificate, key) as server:
            with server.connect(), subprocess.Popen(
                    ["openssl", "s_client", "-quiet", "-no_ign_eof",
                     "-CAfile", certificate, "-verify_return_error",
                     "-connect", f"127.0.0.1:{server.port}"],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
                assert peer.stdin and peer.stdout
                for line in (b"hello\n", b"z" * 30_000 + b"\n"):
                    peer.stdin.write(line)
                    peer.stdin.flush()
                    assert peer.stdout.readline() == line
            assert client("localhost", server.port) == b"abc\n"
            with suppress(subprocess.CalledProcessError):
                client("127.0.0.1", server.port)
                sys.exit("the client trusted a certificate for another name")

        with serving("openssl", "s_server", "-rev", "-accept", ANY_PORT,
                     "-cert", certificate, "-key", key) as server:
            assert client("localhost", server.port) == b"cba\n"


if __name__ == "__main__":
    tests = {"http": test_http, "chat": test_chat, "proxy": test_proxy,
             "tls": test_tls}
    tests[sys.argv[1]](sys.argv[2])
