"""Runs the contenders of one workload in turn, and takes medians."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from .programs import Failure, Workload

GORO = "goro"


@dataclass(frozen=True)
class Contender:
    label: str
    program: Path
    scale: float
    environment: dict[str, str] = field(default_factory=dict)
    confined: bool = False  # it has no Ps, so it gets as many cores


@dataclass(frozen=True)
class Sample:
    checksum: int
    value: float
    unit: str
    notes: dict[str, float]
    cpu: float  # seconds, for the whole process
    wall: float


@dataclass(frozen=True)
class Result:
    value: float
    cpu_ms: float
    cores: float
    notes: dict[str, float]
    values: list[float]


@dataclass(frozen=True)
class Row:
    suite: str
    name: str
    procs: int
    unit: str
    results: dict[str, Result]


@dataclass(frozen=True)
class Method:
    warmups: int
    rounds: int
    timeout: float


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(who: Contender, name: str, procs: int, timeout: float) -> Sample:
    command = [str(who.program), name, repr(who.scale)]
    where = f"{' '.join(command)} at {procs} P"
    environment = os.environ | who.environment | {
        "GOMAXPROCS": str(procs), "GORO_MAXPROCS": str(procs)}
    allowed = os.sched_getaffinity(0)
    if who.confined:
        os.sched_setaffinity(0, sorted(allowed)[:procs])
    cpu, start = children_cpu(), time.monotonic()
    try:
        done = subprocess.run(command, env=environment, text=True,
                              capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Failure(f"{where}: no result in {timeout:g} s") from None
    finally:
        os.sched_setaffinity(0, allowed)
    cpu, wall = children_cpu() - cpu, time.monotonic() - start
    if done.returncode:
        raise Failure(f"{where}: exit status {done.returncode}\n"
                      f"{done.stderr[:2000]}".rstrip())
    sys.stderr.write(done.stderr)
    try:
        _, checksum, value, unit, *rest = done.stdout.split()
        notes = {k: float(v) for k, v in (note.split("=") for note in rest)}
        return Sample(int(checksum), float(value), unit, notes, cpu, wall)
    except ValueError:
        raise Failure(f"{where}: cannot read {done.stdout!r}") from None


def summarise(samples: list[Sample]) -> Result:
    values = [s.value for s in samples]
    notes = {k: median(s.notes[k] for s in samples) for k in samples[0].notes}
    return Result(median(values), 1000 * median(s.cpu for s in samples),
                  median(s.cpu / s.wall for s in samples), notes, values)


def measure(workload: Workload, contenders: list[Contender], procs: int,
            method: Method) -> Row:
    """The first contender is goro. Runs of one scale share a checksum."""
    expected = {1.0: (workload.checksum, "checksums.txt")}

    def checked(who: Contender) -> Sample:
        sample = run_once(who, workload.name, procs, method.timeout)
        checksum, source = expected.setdefault(
            who.scale, (sample.checksum, who.label))
        if sample.checksum != checksum:
            raise Failure(f"{workload.name} at {procs} P: {who.label} gave "
                          f"the checksum {sample.checksum}, but {source} "
                          f"gave {checksum}")
        return sample

    goro = contenders[0]
    for scale in {who.scale for who in contenders} - {goro.scale}:
        checked(replace(goro, scale=scale))
    samples: dict[str, list[Sample]] = {who.label: [] for who in contenders}
    for turn in range(-method.warmups, method.rounds):
        first = turn % len(contenders)  # nobody always follows the same run
        for who in contenders[first:] + contenders[:first]:
            sample = checked(who)
            if turn >= 0:
                samples[who.label].append(sample)
    return Row(workload.suite, workload.name, procs, samples[GORO][0].unit,
               {label: summarise(runs) for label, runs in samples.items()})


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    """Other processes that each want a core, and never outlive this one."""
    loop = (f"import os\nwhile os.getppid() == {os.getpid()}:"
            " sum(range(100000))")
    processes = [subprocess.Popen([sys.executable, "-c", loop])
                 for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
