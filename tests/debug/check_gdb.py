#!/usr/bin/env python3
"""check_gdb.py live|stripped|core|saved_core BUILD DEBUGGEE:

Runs gdb with the installed script, and checks what it says.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = [
    "info goroutines",
    "goroutine all bt",
    "goroutine 2 bt full",
    "goroutine 99 bt",
    "goroutine two",
    "echo AFTERWARDS\\n",
    "bt",
]

HERE = r"at \S*debuggee\.c:\d+"
FRAMES = r"(#.*\n)*"
EXPECTED = [
    rf'^\* 1 "main" \[[a-z ]+, thread \d+\] app {HERE}$',
    rf'^  2 "first\\u001b\[2J" \[chan receive\] wait_for_job {HERE}$',
    rf"^  3 \[chan receive, thread \d+\] wait_for_job {HERE}$",
    rf"^  4 \[(running|preempted), thread \d+\] spinner {HERE}$",
    rf"^  5 \[system call, thread \d+\] sleeper {HERE}$",
    rf"^goroutine 2 .* created by app {HERE}\n{FRAMES}"
    rf"#.* wait_for_job \(jobs=0x\w+, ticket=4200\) {HERE}\n"
    rf"#.* worker \(jobs=0x\w+, number=42\) {HERE}\n"
    r"(#.*\n){2}\ngoroutine 3",
    rf"^goroutine 3 .*\n{FRAMES}#.* pinned \(",
    rf"^goroutine 4 .*\n{FRAMES}#.* spinner \(",
    r"^ +ticket = 4200$",
    r"^There is no goroutine 99",
    r"^Usage: goroutine ID",
    rf"^AFTERWARDS\n{FRAMES}#.* app \(",
]


def gdb(
    arguments: list[str], commands: list[str], environment: dict[str, str]
) -> str:
    words = [
        "gdb",
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-iex",
        "set debug-file-directory",
    ]
    words += [
        word for command in commands for word in ("-ex", command)
    ] + arguments
    return subprocess.run(
        words,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=100,
    ).stdout


def main(mode: str, build: str, debuggee: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        strip = ["--strip"] if mode == "stripped" else []
        subprocess.run(
            ["cmake", "--install", build, "--prefix", scratch, *strip],
            check=True,
            capture_output=True,
        )
        script = next(Path(scratch).rglob("goro_gdb.py"))
        environment = {"GORO_MAXPROCS": "1"}
        if strip:
            environment["LD_LIBRARY_PATH"] = str(
                next(Path(scratch).rglob("libgoro.so")).parent
            )
        source = f"source {script}"
        if mode == "core":
            command = ["sh", "-c", 'ulimit -c unlimited; "$0"', debuggee]
            subprocess.run(command, cwd=scratch, env=os.environ | environment)
        if mode == "saved_core":
            commands = [source, "run", f"goro-core {scratch}/core"]
            print(gdb([debuggee], commands, environment))
        core = [str(path) for path in Path(scratch).glob("core*")]
        if mode == "core" and not core:
            print("the kernel writes no core files here, or sends them away")
            return 77
        commands = [source, *([] if "core" in mode else ["run"]), *COMMANDS]
        output = gdb([debuggee, *core], commands, environment)

    if "ptrace: Operation not permitted" in output:
        print("gdb may not trace a process here")
        return 77
    faults = [
        f"no match for {pattern}"
        for pattern in EXPECTED
        if not re.search(pattern, output, re.MULTILINE)
    ]
    faults += [
        f"found {text!r}"
        for text in ("Backtrace stopped", "Python Exception", "\033")
        if text in output
    ]
    print(output, *faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
