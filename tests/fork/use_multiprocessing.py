"""Forks workers beside a plugin's goroutines, and uses the plugin in each."""

import ctypes
import multiprocessing
import sys

plugin = ctypes.CDLL(sys.argv[1])
plugin.sum_of_squares.argtypes = [ctypes.c_long]
plugin.sum_of_squares.restype = ctypes.c_long

COUNTS = range(1, 20)
results: list[list[int]] = []


def sum_of_squares(count: int) -> int:
    return int(plugin.sum_of_squares(count))


def use_workers() -> None:
    with multiprocessing.get_context("fork").Pool(3) as pool:
        results.append(pool.map_async(sum_of_squares, COUNTS).get(timeout=25))


plugin.start_ticking()
use_workers()
plugin.call_in_goroutine(ctypes.CFUNCTYPE(None)(use_workers))
results.append([sum_of_squares(count) for count in COUNTS])
expected = [sum(i * i for i in range(count + 1)) for count in COUNTS]
assert results == 3 * [expected], results
