#!/usr/bin/env python3
"""Measures network servers on loopback, beside Go twins of the same shape.

The programs take turns, and each figure is the median of the rounds. A ratio
above 1 means that goro is better than the twin.
"""

import argparse
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from runner.programs import Build, Failure, cores, output_of  # noqa: E402

IDLE_CONNECTIONS = 9000
Figures = dict[str, float]


@dataclass(frozen=True)
class Program:
    command: list[str | Path]
    processors: int
    seconds: int  # of load

    @property
    def environment(self) -> dict[str, str]:
        count = str(self.processors)
        return os.environ | {"GORO_MAXPROCS": count, "GOMAXPROCS": count}


@contextmanager
def serving(program: Program) -> Iterator[tuple[int, int]]:
    """Gives the server's process id and port."""
    with subprocess.Popen(program.command, env=program.environment,
                          stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = server.stdout.readline().rpartition(":")[2]
            if not port:
                raise Failure(f"{program.command[0]} did not start")
            yield server.pid, int(port)
        finally:
            server.kill()


def number_in(text: str, pattern: str) -> float:
    found = re.search(pattern, text)
    if not found:
        raise Failure(f"nothing matches {pattern} in:\n{text}")
    return float(found[1])


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory(pid: int) -> float:
    """Resident bytes and page tables, without the kernel's sockets."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(number_in(status, rf"{name}:\s+(\d+)")
                      for name in ("VmRSS", "VmPTE"))


def load(connections: int, program: Program) -> Figures:
    with serving(program) as (pid, port):
        report = output_of(["wrk", "-t1", f"-c{connections}", "--latency",
                            f"-d{program.seconds}s", "--timeout=10s",
                            f"http://127.0.0.1:{port}/"])
        used = cpu_seconds(pid)
    if "errors" in report or "Non-2xx" in report:
        raise Failure(f"{program.command[0]} failed requests:\n{report}")
    tail = re.search(r"99%\s+([\d.]+)(us|ms|s)", report)
    assert tail
    to_milliseconds = {"us": 1e-3, "ms": 1, "s": 1e3}[tail[2]]
    return {
        "requests/CPU second": number_in(report, r"(\d+) requests in") / used,
        "requests/second": number_in(report, r"Requests/sec:\s+([\d.]+)"),
        "99th percentile, ms": float(tail[1]) * to_milliseconds}


def idle(program: Program) -> Figures:
    """Each connection has made one request."""
    with ExitStack() as peers, serving(program) as (pid, port):
        before = memory(pid)
        for _ in range(IDLE_CONNECTIONS):
            peer = peers.enter_context(
                socket.create_connection(("127.0.0.1", port), 10))
            peer.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if b"200 OK" not in peer.recv(1024):
                raise Failure(f"{program.command[0]} failed a request")
        grown = memory(pid) - before
    return {"bytes each": grown / IDLE_CONNECTIONS}


def delay(program: Program) -> Figures:
    samples: list[float] = []
    with serving(program) as (_, port), \
            socket.create_connection(("127.0.0.1", port), 10) as peer:
        end = time.monotonic() + program.seconds / 2
        while time.monotonic() < end:
            time.sleep(0.002 + 0.0007 * (len(samples) % 7))
            start = time.monotonic()
            peer.sendall(b"x")
            if peer.recv(1) != b"x":
                raise Failure(f"{program.command[0]} failed to echo")
            samples.append(1000 * (time.monotonic() - start))
    return {"median, ms": statistics.median(samples),
            "90th percentile, ms": sorted(samples)[len(samples) * 9 // 10]}


def timed(count: int, checksum: int, unit: str, program: Program) -> Figures:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = output_of([*program.command, str(count)],
                      env=program.environment).split()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if int(words[0]) != checksum:
        raise Failure(f"{program.command} gave {words[0]}, not {checksum}")
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {f"{unit}/second": count * 1e9 / int(words[1]),
            f"{unit}/CPU second": count / used}


# The measurement, and the mode of the programs.
WORKLOADS: dict[str, tuple[Callable[[Program], Figures], str]] = {
    "http-100": (partial(load, 100), "http"),
    "http-5000": (partial(load, 5000), "http"),
    "idle": (idle, "http"),
    "churn": (partial(timed, 10_000, 10_000, "connections"), "churn"),
    "copy": (partial(timed, 2048, 2048 << 20, "MiB"), "copy"),
    "delay-computing": (delay, "computing"),
    "delay-switching": (delay, "switching"),
}


def commands(build: Build, mode: str) -> dict[str, list[str | Path]]:
    twin = build.folder / "bench/go-net"
    if mode != "http":
        return {"goro": [build.folder / "bench/net/net", mode],
                "Go": [twin, mode]}
    return {"goro": [build.folder / "examples/net/http", "127.0.0.1:0"],
            "Go": [twin, "http"], "net/http": [twin, "net/http"]}


def prepare(build: Build, with_go: bool) -> None:
    build.configure()
    output_of(["cmake", "--build", build.folder, "--target", "bench_net",
               "example_http", "--parallel", str(cores())])
    if with_go:
        output_of([build.go(), "build", "-buildvcs=false", "-o",
                   build.folder / "bench/go-net"], cwd=HERE / "go",
                  env=os.environ | {"CGO_ENABLED": "0"})


def raise_descriptor_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def shown(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def compare(name: str, processors: int, build: Build,
            options: argparse.Namespace) -> None:
    measure, mode = WORKLOADS[name]
    samples: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for _ in range(options.rounds):
        for who, command in commands(build, mode).items():
            if who == "goro" or not options.goro_only:
                program = Program(command, processors, options.seconds)
                for figure, value in measure(program).items():
                    samples[figure].setdefault(who, []).append(value)
    for figure, values in samples.items():
        medians = {who: statistics.median(values[who]) for who in values}
        ratio = None
        if "Go" in medians:
            ratio = medians["goro"] / medians["Go"]
            ratio = ratio if figure.endswith("second") else 1 / ratio
        cells = [medians["goro"], medians.get("Go"), ratio,
                 medians.get("net/http")]
        print(f"| {name} | {processors} | {figure} |",
              " | ".join(map(shown, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD",
                        help=f"of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("-p", "--processors", type=int, action="append",
                        help="a number of Ps; by default 1 and all")
    parser.add_argument("-r", "--rounds", type=int, default=3)
    parser.add_argument("-d", "--seconds", type=int, default=3,
                        help="of load on a server")
    parser.add_argument("-g", "--goro-only", action="store_true")
    parser.add_argument("--build", type=Path,
                        default=HERE.parent.parent / "build")
    options = parser.parse_args()
    for name in set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload {name}")
    if min(options.rounds, options.seconds, *options.processors or []) < 1:
        parser.error("counts must be at least 1")

    build = Build(options.build, update=True)
    prepare(build, not options.goro_only)
    raise_descriptor_limit()
    print("| Workload | Ps | Figure | goro | Go | Ratio | net/http |\n"
          "|---|--:|---|--:|--:|--:|--:|")
    for name in options.workloads or WORKLOADS:
        for processors in options.processors or sorted({1, cores()}):
            compare(name, processors, build, options)


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"run.py: {failure}")
