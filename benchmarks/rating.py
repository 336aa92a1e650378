"""`cogbench predict builtin` against sentence-transformers, which only embeds the same texts with the same encoder.

    python benchmarks/rating.py [TEXTS]

prints the table for another size than 5,000. Each command is timed whole, start-up included, as a user waits for it.
"""

import itertools
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from commands import timed

RECIPE = Path(__file__).parent.parent / "cogbench/finetune/recipes/builtin.yaml"
EMBED = """
import csv, sys
from sentence_transformers import SentenceTransformer
name, revision = sys.argv[1].split("@")
texts = [row["text"] for row in csv.DictReader(open(sys.argv[2]))]
SentenceTransformer(name, revision=revision).encode(texts)
"""
# A text has one phrase from each line.
PHRASES = [
    "I|We|My son|My boss|Mum|Dad|A friend|My sister|Our neighbour|My partner|Grandma|A stranger",
    "lost|found|broke|sold|forgot|fixed|bought|dropped|hid|borrowed|ruined|returned",
    "the keys|my phone|the car|a ring|our tickets|the laptop|my bike|a letter|the money|my coat",
    "|at work|at home|downtown|on the train|outside",
    "|today|yesterday|again|last night|unexpectedly|twice|and I could not sleep",
]


def write_texts(path: Path, count: int) -> None:
    """All different, so that none is computed once for two. There are 69,120."""
    texts = [" ".join(filter(None, parts)) + "." for parts in itertools.product(*(one.split("|") for one in PHRASES))]
    path.write_text("\n".join(["text", *random.Random(0).sample(texts, count), ""]))


def table(size: int = 5_000) -> list[str]:
    encoder = yaml.safe_load(RECIPE.read_text())["encoder"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "embed.py").write_text(EMBED)

        def figures(count: int, *, ours: bool) -> str:
            write_texts(folder / "texts.csv", count)
            rate = f"python -m cogbench predict builtin texts.csv --output {count}.csv"
            return timed(rate if ours else f"python embed.py {encoder} texts.csv", folder)

        for ours in (False, True):  # The download and the first reading from disk are not timed.
            figures(1, ours=ours)
        runs = [(size, False), (size, True), (10 * size, True)]
        measured = [figures(count, ours=ours) for count, ours in runs]
    seconds = [float(one.partition(" ")[0]) for one in measured]
    names = ["sentence-transformers, embedding", "`cogbench predict builtin`", "`cogbench predict builtin`"]
    ratios = ["", f"{seconds[1] / seconds[0]:.2f}x", f"{seconds[2] / seconds[1]:.1f}x"]
    rows = zip(names, runs, measured, ratios, strict=True)
    return [
        "| command | texts | seconds | peak MB | time against the row above |\n|---|--:|--:|--:|--:|",
        *(f"| {name} | {count:,} | {own} | {ratio} |" for name, (count, _), own, ratio in rows),
    ]


if __name__ == "__main__":
    print(*table(*map(int, sys.argv[1:])), sep="\n")
