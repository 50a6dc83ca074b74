"""Draw what `matmul.py --json` wrote, as ratios to cuBLAS. Needs Matplotlib.

python benchmarks/plot.py suite.json docs/performance.png
"""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure

COLOURS = {"ours": "#1b6ca8", "Triton": "#d98e04"}
BAR = 0.38


def draw(results: dict) -> Figure:
    rows = results["rows"]
    figure = Figure(figsize=(8, 1 + 0.38 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for number, (name, colour) in enumerate(COLOURS.items()):
        ratios = {
            i: row[name]["ratio"] for i, row in enumerate(rows) if "ratio" in row.get(name, {})
        }
        places = [i + (number - 0.5) * BAR for i in ratios]
        bars = axes.barh(places, [*ratios.values()], BAR, color=colour, label=name)
        axes.bar_label(bars, fmt="%.2f", padding=-24, fontsize=7, color="white")
    axes.axvline(1, color="black", linewidth=1, zorder=0, label="cuBLAS")
    axes.set_yticks(range(len(rows)), ["x".join(map(str, row["shape"])) for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel(f"Speed relative to cuBLAS ({results['dtype']}, {results['device']})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    flags = parser.parse_args()
    draw(json.loads(flags.results.read_text())).savefig(flags.picture, dpi=110)


if __name__ == "__main__":
    main()
