#!/usr/bin/env python3
"""Draws goro's speed, as a multiple of Go's, from the JSON of run.py."""
# mypy: disable-error-code="import"

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

try:
    import matplotlib
    from matplotlib.figure import Figure
except ImportError:
    sys.exit("This needs matplotlib (Debian: python3-matplotlib).")

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
Ratios = dict[int, dict[str, float]]  # by number of Ps, then by workload


def read_ratios(tables: list[Any]) -> dict[str, Ratios]:
    suites: dict[str, Ratios] = {}
    for table in tables:
        for row in table["rows"]:
            results = row["results"]
            if row["unit"] == "ns/op" and "Go" in results:
                suite = suites.setdefault(table["suite"], {})
                suite.setdefault(table["procs"], {})[row["name"]] = (
                    results["Go"]["value"] / results["goro"]["value"])
    return suites


def draw(axes: Any, suite: str, ratios: Ratios) -> None:
    """Bars start at Go's speed, on a log scale: a loss points left."""
    names = list({name: 0 for series in ratios.values() for name in series})
    height = 0.8 / len(ratios)
    for i, (procs, series) in enumerate(ratios.items()):
        mean = geometric_mean(series.values())
        bars = axes.barh(
            [names.index(name) - 0.4 + (i + 0.5) * height for name in series],
            [ratio - 1 for ratio in series.values()], height, left=1,
            color=COLOURS[i % len(COLOURS)],
            label=f"{procs} P: geometric mean {mean:.1f}")
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in series.values()],
                       padding=2, fontsize=7)
    values = [1.0, *(v for series in ratios.values() for v in series.values())]
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(values) / 1.4, max(values) * 1.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set(title=suite, xlabel="times Go's speed")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), frameon=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=argparse.FileType(),
                        help="a file from run.py --json")
    parser.add_argument("chart", type=Path, help="the SVG or PNG to write")
    options = parser.parse_args()
    results = json.load(options.results)
    suites = read_ratios(results["tables"])
    if not suites:
        sys.exit(f"{options.results.name} has no timed comparison with Go")

    # The same results give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "goro", "font.size": 9,
                                "svg.fonttype": "none"})
    figure = Figure(figsize=(1 + 3.6 * len(suites), 6), layout="constrained")
    for i, (suite, ratios) in enumerate(suites.items()):
        draw(figure.add_subplot(1, len(suites), i + 1), suite, ratios)
    figure.suptitle(results["setting"], fontsize=8)
    figure.savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
