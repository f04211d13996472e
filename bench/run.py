#!/usr/bin/env python3
"""Measures goro beside Go and others, in interleaved runs.

Every run's checksum is checked, and each figure is a median. A ratio above 1
means that goro is better. Geometric means cover the timed (ns/op) workloads.
CPU time is the whole process's.

examples:
  run.py                                   reference, sync, programs, fairness
  run.py pingpong wake pool -p 2 -r 3      some workloads, at 2 Ps
  run.py -s programs -p 16 --busy          many Ps, beside a busy process
  run.py --save before                     keep this build; change the code;
  run.py --against before --goro-only      then compare the two
  run.py --markdown --json results.json    for the docs and for chart.py
"""

import argparse
import json
import math
import platform
import sys
from dataclasses import asdict
from pathlib import Path

from runner.measure import (GORO, Contender, Method, Row, busy_processes,
                            measure)
from runner.programs import (BENCH, GO_SOURCES, SUITES, Build, Failure,
                             Workload, catalogue, cores, names_in, output_of)
from runner.table import BASE, GO, TENTH, Table, geometric_means

DEFAULT_SUITES = ("reference", "sync", "programs", "fairness", "pinned")
SLOW_SUITE_ROUNDS = {"scaling": 3, "monitor": 1}  # and no warm-up
PTHREADS_SCALE = 0.02  # at full size, some would take minutes


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def counts(text: str) -> list[int]:
    words = text.replace(",", " ").split() or [text]
    return [cores() if word == "all" else count(word) for word in words]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="workloads, of any suite")
    add("-s", "--suite", action="append", default=[],
        help=f"{', '.join(SUITES)} or all; several with commas")
    add("-x", "--exclude", action="append", default=[], metavar="NAME",
        help="leave workloads out; several with commas")
    add("-l", "--list", action="store_true", help="list the workloads")
    add("-p", "--procs", type=counts, default="1,all",
        help="numbers of Ps (default: %(default)s)")
    add("-r", "--rounds", type=count,
        help="measured runs of each program "
        "(default: 5; scaling: 3; monitor: 1)")
    add("--no-warmup", action="store_true", help="skip the unmeasured run")
    add("--scale", type=positive, default=1.0,
        help="multiplies the operation counts")
    add("--timeout", type=positive, default=120.0, metavar="SECONDS",
        help="the limit on one run (default: %(default)g)")
    add("--busy", action="count", default=0,
        help="run beside a busy process; repeat for more")
    add("-g", "--goro-only", action="store_true", help="leave Go out")
    add("--static", action="store_true", help="add the static library")
    add("--others", action="store_true", help="add Boost.Fiber and pthreads")
    add("--save", type=Path, metavar="FOLDER",
        help="only copy the library and the programs, for --against")
    add("--against", type=Path, metavar="FOLDER",
        help="add another build, or a saved one, as it is")
    add("-B", "--build", type=Path, default=BENCH.parent / "build",
        metavar="FOLDER", help="the CMake build folder (default: build)")
    add("--no-build", action="store_true", help="use what is built")
    add("--build-only", action="store_true", help="measure nothing")
    add("--markdown", action="store_true", help="print Markdown tables")
    add("--json", type=Path, metavar="FILE", help="also write every figure")
    return parser.parse_intermixed_args()


def known(lists: list[str], choices: set[str], kind: str) -> set[str]:
    words = {word for text in lists for word in text.replace(",", " ").split()}
    if unknown := words - choices:
        raise Failure(f"no {kind} named {', '.join(sorted(unknown))}; "
                      "see --list")
    return words


def choose(options: argparse.Namespace) -> list[Workload]:
    everything = catalogue()
    all_names = {workload.name for workload in everything}
    names = known(options.names, all_names, "workload")
    excluded = known(options.exclude, all_names, "workload")
    suites = known(options.suite, {*SUITES, "all"}, "suite")
    if not suites and not names:
        suites = set(SUITES if options.list else DEFAULT_SUITES)
    return [w for w in everything if w.name not in excluded
            and (w.name in names or suites & {w.suite, "all"})]


def line_up(workload: Workload, build: Build,
            options: argparse.Namespace) -> list[Contender]:
    """Builds the programs that run this workload; goro's comes first."""
    suite, scale = workload.suite, options.scale
    ours, environment = build.program(workload.program), build.environment()
    found = [Contender(GORO, ours, scale, environment)]
    if suite in GO_SOURCES and not options.goro_only:
        found.append(Contender(GO, build.go_program(suite), scale))
    if options.against:
        base = Build(options.against, update=False)
        found.append(Contender(BASE, base.program(workload.program), scale,
                               base.environment()))
    if options.static or suite == "interfaces":
        static = build.program(f"{workload.program}-static")
        found.append(Contender("static", static, scale))
    if suite == "scaling":
        found.append(Contender(TENTH, ours, scale / 10, environment))
    if options.others and suite == "reference":
        others = [Contender("pthreads", build.program("pthreads"),
                            scale * PTHREADS_SCALE, confined=True)]
        if (build.folder / "bench/has-fiber").exists():
            others.append(Contender("Fiber", build.program("fiber"), scale))
        found += [who for who in others
                  if workload.name in names_in(who.program)]
    return found


def run_table(suite: str, procs: int, plan: dict[Workload, list[Contender]],
              options: argparse.Namespace) -> list[Row]:
    slow = suite in SLOW_SUITE_ROUNDS
    method = Method(warmups=0 if slow or options.no_warmup else 1,
                    rounds=options.rounds or SLOW_SUITE_ROUNDS.get(suite, 5),
                    timeout=options.timeout)
    labels = {who.label: 0 for entrants in plan.values() for who in entrants}
    table = Table(f"{suite} at {procs} P", list(labels), options.markdown)
    rows = []
    for workload, contenders in plan.items():
        try:
            rows.append(measure(workload, contenders, procs, method))
            table.add(rows[-1])
        except Failure as failure:
            table.add_failure(workload.name)
            print(failure, file=sys.stderr)
    table.finish(rows)
    return rows


def describe(build: Build, with_go: bool, options: argparse.Namespace) -> str:
    models = [line.partition(":")[2].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    facts = [models[0] if models else platform.machine(), f"{cores()} cores",
             f"Linux {platform.release()}"]
    if with_go:
        facts.append(output_of([build.go(), "env", "GOVERSION"]).strip())
    if options.scale != 1:
        facts.append(f"scale {options.scale:g}")
    if options.busy:
        facts.append(f"busy processes: {options.busy}")
    return ", ".join(facts)


def run(options: argparse.Namespace) -> bool:
    """Returns whether every workload gave a result."""
    workloads = choose(options)
    if options.list:
        for workload in workloads:
            print(f"{workload.suite:12}{workload.name}")
        return True
    build = Build(options.build, update=not options.no_build)
    build.configure()
    if options.save:
        build.save({workload.program for workload in workloads}, options.save)
        return True
    with_go = not options.goro_only and any(
        workload.suite in GO_SOURCES for workload in workloads)
    setting = describe(build, with_go, options)
    plan = {w: line_up(w, build, options) for w in workloads}
    if options.build_only:
        return True

    print(setting)
    tables = []
    complete = True
    with busy_processes(options.busy):
        for suite in dict.fromkeys(workload.suite for workload in workloads):
            part = {w: plan[w] for w in workloads if w.suite == suite}
            for procs in dict.fromkeys(options.procs):
                rows = run_table(suite, procs, part, options)
                complete &= len(rows) == len(part)
                means = {k: v[0] for k, v in geometric_means(rows).items()}
                tables.append({"suite": suite, "procs": procs, "means": means,
                               "rows": [asdict(row) for row in rows]})
    if options.json:
        results = {"setting": setting, "tables": tables}
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    return complete


if __name__ == "__main__":
    try:
        sys.exit(0 if run(parse_arguments()) else 1)
    except (Failure, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
