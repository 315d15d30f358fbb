"""Plots accuracy against latency from --json reports of runs with --labelled and --peer."""

from __future__ import annotations

import argparse
import json
import re
import statistics
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--peer", nargs=2, required=True, metavar=("NAME", "MIOU"))
    parser.add_argument("--out", type=Path, required=True, help="a PNG or SVG file")
    args = parser.parse_args()
    reports = [json.loads(path.read_text()) for path in args.reports]

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="median latency (ms)", ylabel="mIoU")
    points_by_model: dict[str, list[tuple[float, float]]] = {}
    for report in reports:
        ready_line = report["node"]["ready"]
        model, size = re.findall(r"model (.*), \d+ classes, input (\w+)", ready_line)[0]
        point = report["node"]["median_ms"], report["accuracy"]["miou"]
        points_by_model.setdefault(model, []).append(point)
        axes.annotate(size, point, (0, 7), textcoords="offset points", ha="center", size=8)
    for model, points in points_by_model.items():
        axes.plot(*zip(*sorted(points), strict=True), marker="o", label=f"{model}, whole frame")
    peer_ms = statistics.median(
        report["peer"]["median_ms"] for report in reports if "peer" in report
    )
    axes.plot(peer_ms, float(args.peer[1]), "ks", label=f"{args.peer[0]}, network alone")
    axes.margins(0.1)
    axes.locator_params(axis="x", subs=(1, 2, 5))
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
