#!/usr/bin/env python3
"""check_trace.py PROGRAM TEST: runs test_TEST on a scene of traced.c."""

from __future__ import annotations

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any

Event = dict[str, Any]
ANSWERER = 'a "b"\\\n\ufffd é'


@dataclasses.dataclass
class Run:
    track: str
    name: str
    start: float
    end: float = float("inf")
    cause: str = ""


class Trace:
    """Checks what must hold of every trace."""

    def __init__(self, text: str) -> None:
        self.events: list[Event] = sorted(
            json.loads(text), key=lambda event: event.get("ts", 0)
        )
        tracks = {
            event["tid"]: event["args"]["name"]
            for event in self.events
            if event.get("name") == "thread_name"
        }
        self.runs: list[Run] = []
        self.arrows: list[tuple[Run, Run]] = []
        current: dict[int, Run] = {}
        sources: dict[int, Run] = {}
        for event in self.events:
            phase, track = event["ph"], event.get("tid", 0)
            if phase in "BX":
                assert track not in current, f"two runs at once: {event}"
                last = Run(tracks[track], event["name"], event["ts"])
                if phase == "B":
                    current[track] = last
                    self.runs.append(last)
            elif phase == "E":
                run = current.pop(track)
                run.end, run.cause = event["ts"], event["args"]["ended by"]
                assert run.cause != "unknown", run
            elif phase == "s":
                assert (
                    track in current or last.start == event["ts"]
                ), f"an arrow from nothing: {event}"
                sources[event["id"]] = current.get(track, last)
            elif phase == "f":
                self.arrows.append((sources.pop(event["id"]), current[track]))
        assert not sources

        ends: dict[str, float] = {}
        for run in self.on_processors():
            assert run.start >= ends.get(
                run.name, 0
            ), f"on two Ps at once: {run}"
            ends[run.name] = run.end

    def on_processors(self) -> list[Run]:
        return [run for run in self.runs if run.track.startswith("P")]

    def causes(self, name: str) -> set[str]:
        """On Ms too, since a busy machine can cost any run its P."""
        return {run.cause for run in self.runs if run.name.endswith(name)}

    def marks(self) -> set[str]:
        return {event["name"] for event in self.events if event["ph"] == "i"}


def run_scene(
    scene: str, path: str, processors: int = 2
) -> subprocess.CompletedProcess[str]:
    settings = {"GORO_TRACE": path, "GORO_MAXPROCS": str(processors)}
    return subprocess.run(
        [sys.argv[1], scene],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )


def trace_of(scene: str, status: int = 0, processors: int = 2) -> Trace:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
        result = run_scene(scene, file.name, processors)
        assert result.returncode == status, result
        text = file.read()
        if status == -signal.SIGKILL and not text.endswith("\n]\n"):
            # The kernel cut a write short, perhaps between an arrow's ends.
            text = text.rpartition(',\n{"ph":"B"')[0] + "]"
        return Trace(text)


def test_runs_have_names_causes_and_arrows() -> None:
    trace = trace_of("talk", processors=1)
    assert {"chan send", "chan receive"} & trace.causes(ANSWERER)
    assert "exit" in trace.causes(ANSWERER)
    assert "end of trace" in trace.causes("G1 main")
    assert any(run.track.startswith("M") for run in trace.runs)
    there = [
        target
        for source, target in trace.arrows
        if source.name == "G1 main" and ANSWERER in target.name
    ]
    back = [
        target
        for source, target in trace.arrows
        if ANSWERER in source.name and target.name == "G1 main"
    ]
    assert len(there) >= 90 and len(back) >= 90, (len(there), len(back))


def test_steals_preemptions_and_handoffs_are_marked() -> None:
    trace = trace_of("compete")
    assert trace.marks() == {"steal", "preemption", "hand-off"}, trace.marks()
    assert {run.track for run in trace.on_processors()} == {"P0", "P1"}
    assert "preemption" in trace.causes(
        " compute"
    ) and "system call" in trace.causes(" block")


def test_the_file_is_whole_after_a_failure() -> None:
    assert "exit" in trace_of("crash", -signal.SIGSEGV).causes(ANSWERER)
    assert "nil chan or empty select" in trace_of("deadlock", 2).causes("main")
    assert trace_of("kill", -signal.SIGKILL).runs


def test_a_restarted_runtime_adds_to_the_file() -> None:
    trace = trace_of("restart")
    assert len({run.name for run in trace.on_processors()}) == 2
    ids = [event["id"] for event in trace.events if event["ph"] == "s"]
    assert len(set(ids)) == len(ids)
    assert any(source.track == "plain threads" for source, _ in trace.arrows)


def test_a_name_outlives_its_library() -> None:
    trace = trace_of("unload")
    named = {run.name for run in trace.runs if "fegetround" in run.name}
    assert len(named) == 2, named


def test_a_pipe_will_do() -> None:
    assert Trace(run_scene("talk", "/dev/stdout").stdout).runs


def test_memory_is_bounded() -> None:
    grown_kib = int(run_scene("long", "/dev/null").stdout)
    # Keeping the records would take over twice as much.
    assert grown_kib < 10 * 1024, grown_kib


def test_a_failed_write_leaves_the_file_whole() -> None:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file:
        result = run_scene("outgrow", file.name)
        assert result.returncode == 0, result
        assert "the trace ends here: File too large" in result.stderr, result
        assert Trace(file.read()).events


def test_a_stalled_reader_loses_events_and_is_told() -> None:
    with subprocess.Popen(
        [sys.argv[1], "outrun"],
        env=os.environ | {"GORO_TRACE": "/dev/stdout"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as program:
        assert program.stderr and program.stderr.readline() == b"talked\n"
        events = json.loads(program.communicate()[0])
    losses = [event for event in events if event.get("name") == "events lost"]
    assert losses and losses[0]["args"]["count"] > 0


def test_a_bad_path_is_named() -> None:
    result = run_scene("talk", "/no/such/folder/trace.json")
    assert result.returncode == 2
    assert 'GORO_TRACE="/no/such/folder/trace.json"' in result.stderr
    assert "No such file" in result.stderr


if __name__ == "__main__":
    globals()[f"test_{sys.argv[2]}"]()
