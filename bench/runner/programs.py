"""The catalogue of workloads, and the programs that run them."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
SUITES = ("reference", "sync", "programs", "fairness", "pinned", "scaling",
          "monitor", "interfaces")
REFERENCE_PROGRAMS = ("workloads", "echo")
GO_SOURCES = {"reference": "../workloads.go", "sync": "./sync",
              "programs": "./programs", "fairness": "./fairness",
              "pinned": "./pinned"}


class Failure(Exception):
    """Something could not be built or run; the message says what."""


@dataclass(frozen=True)
class Workload:
    program: str
    name: str
    checksum: int  # at scale 1

    @property
    def suite(self) -> str:
        reference = self.program in REFERENCE_PROGRAMS
        return "reference" if reference else self.program


def catalogue() -> list[Workload]:
    lines = (BENCH / "checksums.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and line[0] != "#"]
    return [Workload(row[0], row[1], int(row[2])) for row in rows]


def output_of(command: list[str | Path], *, cwd: Path | None = None,
              env: dict[str, str] | None = None) -> str:
    words = " ".join(map(str, command))
    try:
        done = subprocess.run(command, cwd=cwd, env=env, text=True,
                              capture_output=True)
    except OSError as error:
        raise Failure(f"{words}: {error.strerror}") from error
    if done.returncode:
        raise Failure(f"{words} failed:\n{done.stdout[-2000:]}"
                      f"{done.stderr[-2000:]}".rstrip())
    return done.stdout


@cache
def names_in(program: Path) -> list[str]:
    return output_of([program]).split()


class Build:
    """A CMake build folder, or a copy of one that `save` made."""

    def __init__(self, folder: Path, *, update: bool) -> None:
        self.folder = folder.resolve()
        self.update = update
        self.ready: set[Path] = set()

    def configure(self) -> None:
        if self.update and not (self.folder / "CMakeCache.txt").exists():
            output_of(["cmake", "-S", BENCH.parent, "-B", self.folder])

    def existing(self, path: Path) -> Path:
        if not path.exists():
            raise Failure(f"{path} has not been built")
        self.ready.add(path)
        return path

    def program(self, name: str) -> Path:
        path = self.folder / "bench" / name
        if self.update and path not in self.ready:
            output_of(["cmake", "--build", self.folder, "--target",
                       f"bench_{name}", "--parallel", str(cores())])
        return self.existing(path)

    def environment(self) -> dict[str, str]:
        """Overrides the run path, which in a copy names the original."""
        inherited = os.environ.get("LD_LIBRARY_PATH")
        rest = f":{inherited}" if inherited else ""
        return {"LD_LIBRARY_PATH": f"{self.folder}{rest}"}

    def save(self, programs: set[str], folder: Path) -> None:
        if folder.resolve() == self.folder:
            raise Failure("--save needs a folder other than the build's")
        (folder / "bench").mkdir(parents=True, exist_ok=True)
        for name in programs:
            shutil.copy(self.program(name), folder / "bench")
        for library in self.folder.glob("libgoro.so*"):
            shutil.copy(library, folder)

    def go(self) -> str:
        chosen = os.environ.get("GO")
        found = shutil.which(chosen) if chosen else (
            shutil.which(f"{self.folder}/go/bin/go") or shutil.which("go"))
        if found:
            return os.path.abspath(found)
        cause = (f"$GO is {chosen}, which is not a program" if chosen
                 else "Go is not on PATH, and $GO is not set")
        sys.exit(f"{cause}. The comparison needs Go 1.26. Either:\n"
                 "  - install it from https://go.dev/dl/, and put it on PATH"
                 " or set GO=/path/to/bin/go;\n"
                 f"  - run {BENCH}/install-go.sh {self.folder}"
                 " (needs micromamba);\n"
                 "  - or measure goro alone, with --goro-only.")

    def go_program(self, suite: str) -> Path:
        path = self.folder / "bench" / f"go-{suite}"
        if self.update and path not in self.ready:
            output_of([self.go(), "build", "-buildvcs=false", "-o", path,
                       GO_SOURCES[suite]], cwd=BENCH / "go",
                      env=os.environ | {"CGO_ENABLED": "0"})
        return self.existing(path)


def cores() -> int:
    return len(os.sched_getaffinity(0))
