"""Draw the speed-ups that ``compare.py --json`` has written, for one thread."""

import argparse
import json
from itertools import groupby
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter

COLUMNS = [("ransac", "locate"), ("mixture", "shape"), ("files",)]
SIZES = [
    ("small input", "#56B4E9", 14),
    ("usual", "#0072B2", 30),
    ("ten times larger", "#D55E00", 14),
]


def draw(ax, rows):
    cases = [list(group) for _, group in groupby(rows, lambda row: (row["area"], row["case"]))]
    for place, (label, colour, area) in enumerate(SIZES):
        ratios = [case[place]["peer_seconds"] / case[place]["seconds"] for case in cases]
        ax.scatter(ratios, range(len(cases)), area, colour, label=label, zorder=3)
    names = [f"{case[0]['case']} / {case[0]['peer']}" for case in cases]
    ax.set_yticks(range(len(cases)), names, fontsize=7)
    ax.set(xscale="log", ylim=(len(cases) - 0.4, -0.6), xlabel="times faster than the peer")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.axvline(1, color="black", linewidth=0.8)
    ax.axvline(2, color="grey", linewidth=0.8, linestyle=":")
    ax.grid(axis="y", color="#EEEEEE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    rows = [row for row in json.loads(options.json.read_text()) if row["threads"] == 1]
    figure, axes = plt.subplots(1, len(COLUMNS), figsize=(16, 8), layout="constrained")
    for ax, areas in zip(axes, COLUMNS):
        draw(ax, [row for area in areas for row in rows if row["area"] == area])
        ax.set_title(", ".join(areas))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
