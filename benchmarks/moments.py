"""Top-5 among the 110 Moments names, on first-person clips from Ego4D's website."""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from egosense import recognise
from egosense.sensors.ego4d.moments import moment_names
from egosense.sensors.files.manifest import read_manifest

# The Moments classes that count as right for each label. Model-labelled, before any run.
RIGHT = {
    "playing football": {"exercising"},
    "kneading dough": {"kneading or rolling dough"},
    "laying bricks": {"mixing or applying cement", "moving construction material"},
    "shopping": {
        "browsing groceries in a shop",
        "browsing clothes in a shop",
        "browsing accessories in a shop",
        "browsing items on a shelf",
        "putting items in a shopping cart",
    },
    "painting a wall": {"painting with a brush or roller"},
    "doing laundry": {
        "loading a washing machine or dryer",
        "folding clothes or sheets",
        "hanging clothes to dry",
    },
    "playing cards": {"playing a board game or cards"},
    "cooking": {
        "stirring food while cooking",
        "frying food",
        "chopping vegetables or fruit or meat",
        "mixing ingredients in a bowl",
    },
}


def ranking(path: Path) -> list[str]:
    """By the mean score over the clip's windows."""
    totals: Counter[str] = Counter()
    for result in recognise(path, activities=moment_names()):
        totals.update(getattr(result, "scores", {}))
    return [name for name, _ in totals.most_common()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    rows = read_manifest(parser.parse_args().data / "ego" / "manifest.csv")
    ranks = []
    with tempfile.TemporaryDirectory() as home:
        os.environ["EGOSENSE_HOME"] = home
        for row in rows:
            names = ranking(row.path)
            rank = min((names.index(name) + 1 for name in RIGHT.get(row.label, ())), default=None)
            ranks += [rank] if rank else []
            verdict = f"rank {rank}" if rank else "no such class"
            print(f"{row.label} ({verdict}): {'; '.join(names[:5])}")
    for top in (1, 5):
        print(f"top-{top}: {sum(rank <= top for rank in ranks)} of the {len(ranks)} with a class")


if __name__ == "__main__":
    main()
