"""gdb commands for goroutines, on a live process or a core file.

    (gdb) source /usr/local/share/goro/goro_gdb.py
    (gdb) info goroutines
    (gdb) goroutine 7 bt

It finds its way by the table go_debugger_layout, and changes nothing in the
program.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import mmap
import os
import struct
from typing import Any, BinaryIO, Iterable, Iterator

import gdb

WORD = 8

# The last words of struct goro_saved_context.
SAVED_REGISTERS = {
    "i386:x86-64": ["r15", "r14", "r13", "r12", "rbx", "rbp", "rip"],
    "aarch64": [f"x{number}" for number in range(19, 30)] + ["pc"],
}


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_number(address: int, size: int = WORD) -> int:
    return int.from_bytes(read(address, size), "little")


def read_text(address: int) -> str:
    return (
        gdb.Value(address)
        .cast(gdb.lookup_type("char").pointer())
        .string("utf-8", "replace")
    )


@dataclasses.dataclass
class Goroutine:
    id: int
    name: str
    state: str
    function: int
    start_site: int
    context: int  # 0 unless it is suspended
    thread: gdb.InferiorThread | None


class Runtime:
    """The records of the stopped program."""

    def __init__(self) -> None:
        if not gdb.selected_inferior().threads():
            raise gdb.GdbError("There is no process and no core file.")
        try:
            entry = int(
                gdb.parse_and_eval("(unsigned long)&go_debugger_layout")
            )
        except gdb.error:
            raise gdb.GdbError("goro is not loaded, or is stripped.") from None
        self.layout: dict[str, int] = {}
        while name := read_number(entry):
            self.layout[read_text(name)] = read_number(entry + WORD)
            entry += 2 * WORD
        source = read_text(self.layout["source"])
        self.source_root = (
            source[: -len("debug/layout.c")] if source.startswith("/") else ""
        )
        self.threads = {
            thread.ptid[1] or thread.ptid[2]: thread
            for thread in gdb.selected_inferior().threads()
        }
        self.machine_of = {
            self.field(machine, "machine.current"): machine
            for machine in self.machines()
        }

    def field(self, record: int, name: str, size: int = WORD) -> int:
        return read_number(record + self.layout[name], size)

    def machines(self) -> Iterator[int]:
        seen = set()  # The list may be halfway through a change.
        link = read_number(self.layout["machines"])
        while link and link not in seen:
            seen.add(link)
            yield link - self.layout["machine.all"]
            link = read_number(link)

    def records(self) -> dict[int, int]:
        """The address of each goroutine, by id."""
        first_slab, count_offset, block_offset, size = struct.unpack(
            "<4Q", read(self.layout["pool"], 4 * WORD)
        )
        found = {}
        slab = read_number(first_slab)
        while slab:
            length = read_number(slab + count_offset) * size
            blocks = read(slab + block_offset, length) if length else b""
            for offset in range(0, length, size):
                at = offset + self.layout["goroutine.id"]
                number = struct.unpack_from("<Q", blocks, at)[0]
                found[number] = slab + block_offset + offset
            slab = read_number(slab)
        found.pop(0, None)
        return found

    def state(self, record: int, machine: int | None) -> str:
        if not self.field(record, "goroutine.stack"):
            return "not started"
        reason = self.field(record, "goroutine.state", 1)
        if reason >= self.layout["first_wait"]:
            return read_text(
                read_number(self.layout["wait_names"] + reason * WORD)
            )
        if not machine or self.field(record, "goroutine.machine"):
            return "runnable"
        names = {
            self.layout["preempted"]: "preempted",
            self.layout["blocked"]: "system call",
        }
        return names.get(self.field(machine, "machine.state", 1), "running")

    def goroutine(self, record: int) -> Goroutine:
        context = self.field(record, "goroutine.context")
        machine = None if context else self.machine_of.get(record)
        name = self.field(record, "goroutine.name")
        return Goroutine(
            id=self.field(record, "goroutine.id"),
            name=read_text(name) if name else "",
            state=self.state(record, machine),
            function=self.field(record, "goroutine.function"),
            start_site=self.field(record, "goroutine.start_site"),
            context=context,
            thread=self.threads.get(
                self.field(machine, "machine.thread.id", 4)
            )
            if machine
            else None,
        )


@dataclasses.dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class ContextUnwinder:
    """An unwinder and a frame filter that show a saved context to gdb.

    A core file's registers cannot be set, and a live thread's should not be.
    So the context becomes the caller of the selected thread's newest frame,
    which bt then hides.
    """

    def __init__(self) -> None:
        self.name = "goro"
        self.priority = 100
        self.enabled = False
        self.registers: dict[str, int] = {}
        self.host_levels = 0
        self.host_id: FrameId | None = None

    def __call__(self, pending_frame: Any) -> Any:
        if pending_frame.level() >= self.host_levels:
            return None
        unwound = pending_frame.create_unwind_info(self.host_id)
        for name, value in self.registers.items():
            register_type = pending_frame.read_register(name).type
            unwound.add_saved_register(
                name, gdb.Value(value).cast(register_type)
            )
        return unwound

    def filter(self, frames: Iterable[Any]) -> Iterator[Any]:
        return (
            frame
            for frame in frames
            if frame.inferior_frame().level() >= self.host_levels
        )

    @contextlib.contextmanager
    def attach(self, context: int, size: int) -> Iterator[None]:
        host: Any = gdb.newest_frame()
        names = SAVED_REGISTERS[host.architecture().name()]
        words = struct.unpack(
            f"<{len(names)}Q",
            read(context + size - len(names) * WORD, len(names) * WORD),
        )
        self.registers = dict(zip(names, words))
        self.registers["rsp" if "rip" in names else "sp"] = context + size
        self.host_id = FrameId(
            gdb.Value(context).cast(host.read_register("sp").type),
            host.read_register("pc"),
        )
        while host.type() == gdb.INLINE_FRAME:
            host = host.older()
        self.host_levels = host.level() + 1
        self.enabled = True
        gdb.invalidate_cached_frames()
        try:
            gdb.execute(f"select-frame level {self.host_levels}")
            yield
        finally:
            self.enabled = False
            gdb.invalidate_cached_frames()


unwinder = ContextUnwinder()


@contextlib.contextmanager
def selected(runtime: Runtime, goroutine: Goroutine) -> Iterator[None]:
    """Selects the goroutine's newest frame for a while."""
    thread, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        if goroutine.thread:
            goroutine.thread.switch()
            gdb.newest_frame().select()
            yield
        else:
            with unwinder.attach(
                goroutine.context, runtime.layout["context_size"]
            ):
                yield
    finally:
        thread.switch()
        frame.select()


def describe_address(address: int) -> str:
    symbol = gdb.execute(f"info symbol {address}", to_string=True) or ""
    name = (
        hex(address)
        if symbol.startswith("No symbol")
        else symbol.split(" ")[0]
    )
    return name + describe_line(gdb.find_pc_line(address))


def describe_line(line: gdb.Symtab_and_line) -> str:
    return f" at {line.symtab.filename}:{line.line}" if line.symtab else ""


def is_programs_own(runtime: Runtime, frame: gdb.Frame) -> bool:
    source = frame.find_sal().symtab
    library = gdb.solib_name(int(frame.pc())) or ""
    return not (
        frame.type() == gdb.SIGTRAMP_FRAME
        or (frame.name() or "").startswith(("go_", "goro_"))
        or "/libgoro.so" in library
        or "/libc.so" in library
        or (
            source
            and runtime.source_root
            and source.filename.startswith(runtime.source_root)
        )
    )


def describe_place(runtime: Runtime, goroutine: Goroutine) -> str:
    """The newest frame in the program's own code, or else its function."""
    if goroutine.context or goroutine.thread:
        with selected(runtime, goroutine):
            frame: gdb.Frame | None = gdb.selected_frame()
            while frame and not is_programs_own(runtime, frame):
                frame = frame.older()
            if frame:
                name = frame.name() or hex(frame.pc())
                return name + describe_line(frame.find_sal())
    return describe_address(goroutine.function)


def heading(goroutine: Goroutine) -> str:
    # As JSON, a name holds nothing that a terminal would obey.
    name = goroutine.name
    name = name and " " + json.dumps(name, ensure_ascii=not name.isprintable())
    thread = f", thread {goroutine.thread.num}" if goroutine.thread else ""
    return f"{goroutine.id}{name} [{goroutine.state}{thread}]"


class InfoGoroutines(gdb.Command):
    """List the goroutines: id, name, state and place.

    A star marks the one on the selected thread.
    Usage: info goroutines"""

    def __init__(self) -> None:
        super().__init__(
            "info goroutines", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE
        )

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError("Usage: info goroutines")
        runtime = Runtime()
        records = runtime.records()
        for number in sorted(records):
            goroutine = runtime.goroutine(records[number])
            mark = "*" if goroutine.thread == gdb.selected_thread() else " "
            print(mark, heading(goroutine), describe_place(runtime, goroutine))
        if not records:
            print("No goroutines.")


class GoroutineCommand(gdb.Command):
    """Run a command that inspects frames on one goroutine, or on all.

    Usage: goroutine ID|all COMMAND

    For example:
      goroutine 7 bt full
      goroutine 7 frame apply level 3 print job
      goroutine all bt

    The command must not resume the program or call a function in it."""

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND)

    def invoke(self, argument: str, from_tty: bool) -> None:
        which, _, command = argument.strip().partition(" ")
        if not command or not (which == "all" or which.isdecimal()):
            raise gdb.GdbError("Usage: goroutine ID|all COMMAND")
        runtime = Runtime()
        records = runtime.records()
        if which != "all" and int(which) not in records:
            raise gdb.GdbError(f"There is no goroutine {which}.")
        for number in sorted(records) if which == "all" else [int(which)]:
            self.apply(runtime, runtime.goroutine(records[number]), command)

    @staticmethod
    def apply(runtime: Runtime, goroutine: Goroutine, command: str) -> None:
        creator = (
            describe_address(goroutine.start_site - 1)
            if goroutine.start_site
            else "go_main"
        )
        print(f"\ngoroutine {heading(goroutine)}, created by {creator}")
        if not goroutine.context and not goroutine.thread:
            print("No stack. It runs", describe_address(goroutine.function))
            return
        try:
            with selected(runtime, goroutine):
                gdb.execute(command)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


class CoreCommand(gdb.Command):
    """Write a core file of a local process, with its goroutines' stacks.

    Usage: goro-core FILE

    Plain gcore gives up on a mapping at the first guard page in it."""

    def __init__(self) -> None:
        super().__init__("goro-core", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            raise gdb.GdbError("Usage: goro-core FILE")
        process = f"/proc/{gdb.selected_inferior().pid}"
        try:
            with open(f"{process}/pagemap", "rb", buffering=0) as pages:
                gdb.execute(f"generate-core-file {argument}")
                with open(os.path.expanduser(argument), "r+b") as core:
                    for segment in list(self.writable_segments(core)):
                        self.mend(core, pages, *segment)
        except (OSError, gdb.error) as error:
            raise gdb.GdbError(str(error)) from None

    @staticmethod
    def writable_segments(core: BinaryIO) -> Iterator[tuple[int, int, int]]:
        """The offset, address and size of each, from the ELF headers."""
        load, writable = 1, 2
        start, size, count = struct.unpack("<32xQ14xHH", core.read(58))
        core.seek(start)
        for _ in range(count):
            header = struct.unpack_from("<IIQQ8xQ", core.read(size))
            if header[0] == load and header[1] & writable:
                yield header[2], header[3], header[4]

    @staticmethod
    def mend(
        core: BinaryIO, pages: BinaryIO, offset: int, address: int, size: int
    ) -> None:
        """Copies each page that is in memory or in swap."""
        page = mmap.PAGESIZE
        pages.seek(address // page * WORD)
        entries = struct.iter_unpack("<Q", pages.read(size // page * WORD))
        for index, (entry,) in enumerate(entries):
            if entry >> 62:
                with contextlib.suppress(gdb.MemoryError):  # A guard.
                    core.seek(offset + index * page)
                    core.write(read(address + index * page, page))


registry: Any = gdb  # Its published types lack these two.
registry.frame_unwinders.insert(0, unwinder)
registry.frame_filters[unwinder.name] = unwinder
InfoGoroutines()
GoroutineCommand()
CoreCommand()
