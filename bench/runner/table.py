"""Prints results as they come, for a terminal or as Markdown."""

from statistics import geometric_mean

from .measure import GORO, Row

GO, BASE, TENTH = "Go", "base", "tenth"
WITH_CPU = (GORO, GO, BASE)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


def ratio(row: Row, label: str) -> float | None:
    """How many times better goro is; beside a tenth, how its cost grows."""
    if label not in row.results:
        return None
    ours, theirs = row.results[GORO].value, row.results[label].value
    if min(ours, theirs) <= 0:
        return None
    return ours / theirs if label == TENTH else theirs / ours


def geometric_means(rows: list[Row]) -> dict[str, tuple[float, int]]:
    """For each rival: the mean ratio of the timed rows, and their number."""
    ratios: dict[str, list[float]] = {}
    for row in rows:
        for label in row.results:
            times = ratio(row, label)
            if times and label != GORO and row.unit == "ns/op":
                ratios.setdefault(label, []).append(times)
    return {k: (geometric_mean(v), len(v)) for k, v in ratios.items()}


class Table:
    def __init__(self, title: str, labels: list[str], markdown: bool) -> None:
        self.markdown = markdown
        self.rivals = [label for label in labels if label != GORO]
        self.with_cpu = [label for label in labels if label in WITH_CPU]
        head = ["workload", "unit", GORO]
        for label in self.rivals:
            head += [label, "growth" if label == TENTH else f"{label}/goro"]
        head += [f"{label} CPU ms (cores)" for label in self.with_cpu]
        self.widths = [23, 7] + [max(10, len(cell)) for cell in head[2:]]
        print(f"\n### {title}\n" if markdown else f"\n{title}")
        self.line(head)
        if markdown:
            self.line(["---", "---"] + ["---:"] * (len(head) - 2))

    def line(self, cells: list[str], notes: str = "") -> None:
        if self.markdown:
            first = f"{cells[0]} ({notes})" if notes else cells[0]
            text = f"| {' | '.join([first, *cells[1:]])} |"
        else:
            padded = [cell.ljust(width) if i < 2 else cell.rjust(width)
                      for i, (cell, width)
                      in enumerate(zip(cells, self.widths))]
            text = "  ".join([*padded, notes]).rstrip()
        print(text, flush=True)

    def add(self, row: Row) -> None:
        ours = row.results[GORO]
        cells = [row.name, row.unit, figure(ours.value)]
        for label in self.rivals:
            theirs, times = row.results.get(label), ratio(row, label)
            cells += [figure(theirs.value) if theirs else "",
                      f"{times:,.2f}" if times else ""]
        for label in self.with_cpu:
            used = row.results[label]
            cells.append(f"{used.cpu_ms:,.0f} ({used.cores:.2f})")
        self.line(cells, ", ".join(f"{name} {value:,.0f}"
                                   for name, value in ours.notes.items()))

    def add_failure(self, name: str) -> None:
        self.line([name, "", "FAILED"] + [""] * (len(self.widths) - 3))

    def finish(self, rows: list[Row]) -> None:
        means = geometric_means(rows)
        if not means:
            return
        cells = ["geometric mean", "", ""]
        for label in self.rivals:
            mean, count = means.get(label, (0, 0))
            cells += [f"of {count}", f"{mean:,.2f}"] if count else ["", ""]
        self.line(cells + [""] * len(self.with_cpu))
