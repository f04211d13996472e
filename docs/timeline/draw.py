#!/usr/bin/env python3
"""Draws the P tracks of a trace. For the picture in docs/debugging.md:

    cc -g six.c $(pkg-config --cflags --libs goro) -o six
    GORO_MAXPROCS=2 GORO_TRACE=six.json ./six
    ./draw.py <six.json >six.svg
"""

import html
import json
import sys
from typing import Any

WIDTH, HEIGHT, LEFT, BAR = 960, 270, 36, 40
COLOURS = ["#bbb", "#8ecae6", "#ffcf70", "#f4a582", "#a7d99b", "#cdb4db"]


def text(x: float, y: float, words: str, anchor: str = "middle") -> None:
    print(f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">', end="")
    print(f"{html.escape(words)}</text>")


def box(x: float, y: float, width: float, height: float, fill: str) -> None:
    print(
        f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}"',
        f'fill="{fill}" stroke="white" stroke-width="0.5"/>',
    )


def path(data: str, attributes: str = "") -> None:
    print(f'<path d="{data}" fill="none" stroke="#333" {attributes}/>')


def draw(events: list[dict[str, Any]]) -> None:
    tops = {
        event["tid"]: 40 + 90 * int(event["args"]["name"][1:])
        for event in events
        if event["ph"] == "M" and event["args"]["name"] in ("P0", "P1")
    }
    events = [e for e in events if e["ph"] != "M" and e["tid"] in tops]
    start = min(event["ts"] for event in events)
    length = max(event["ts"] for event in events) - start
    scale = (WIDTH - LEFT - 20) / length
    names = sorted({event["name"] for event in events if event["ph"] == "B"})
    colours = dict(zip(names, COLOURS))

    for row, top in enumerate(sorted(tops.values())):
        text(LEFT / 2, top + 24, f"P{row}")
    for index, name in enumerate(names):
        box(LEFT + 130 * index, HEIGHT - 24, 14, 14, colours[name])
        text(LEFT + 130 * index + 20, HEIGHT - 13, name, "start")
    for tick in range(0, int(length), 5000):
        path(f"M{LEFT + tick * scale:.1f} 204v6")
        text(LEFT + tick * scale, 224, f"{tick // 1000} ms")
    path(f"M{LEFT} 204H{WIDTH - 20}")

    runs: dict[int, tuple[float, str]] = {}
    tails: dict[int, tuple[float, int]] = {}
    arrows = []
    for event in events:
        x, top = LEFT + (event["ts"] - start) * scale, tops[event["tid"]]
        inner = top + BAR if top < 100 else top
        if event["ph"] == "B":
            runs[top] = x, event["name"]
        elif event["ph"] == "E":
            left, name = runs[top]
            box(left, top, max(x - left, 1), BAR, colours[name])
            if x - left > 16:
                text((left + x) / 2, top + 24, name.split()[0])
        elif event["ph"] == "i":
            path(f"M{x:.1f} {top - 8 if top < 100 else top + BAR}v8")
            text(x, top - 12 if top < 100 else top + BAR + 20, event["name"])
        elif event["ph"] == "s":
            tails[event["id"]] = x, inner
        elif event["ph"] == "f" and event["id"] in tails:
            left, y = tails[event["id"]]
            curve = f"C{left:.1f} 105 {x:.1f} 105 {x:.1f} {inner}"
            arrows.append(f"M{left:.1f} {y}{curve}")
    for arrow in arrows:
        path(arrow, 'stroke-width="0.7" marker-end="url(#head)"')


print(
    '<svg xmlns="http://www.w3.org/2000/svg"',
    f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">',
    '<marker id="head" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="8"',
    'markerHeight="8" orient="auto"><path d="M0 0L6 3L0 6z"/></marker>',
)
box(0, 0, WIDTH, HEIGHT, "white")
draw(json.load(sys.stdin))
print("</svg>")
