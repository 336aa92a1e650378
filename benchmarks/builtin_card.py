"""Write the built-in model's errors, and the tables of its card, from its bundles in results/.

python benchmarks/builtin_card.py
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cogbench import load_task
from cogbench.finetune.locations import BUILTIN_FOLDER
from cogbench.own_texts.trust import CORPORA, ERRORS_FILE
from cogbench.scoring.alignment import align

RESULTS = Path(__file__).parent.parent / "results"


def errors_on(name: str) -> pd.DataFrame:
    """For each dimension: the mean absolute error of the predicted mean against the readers', and their correlation."""
    task = load_task(name)
    ratings, means = np.array(task.survey.scale.ratings), {}
    for system in ("builtin", "prior"):
        aligned = align(task.survey, task.read_predictions(RESULTS / name / f"{system}.parquet"))
        means[system] = aligned.predictions.values @ ratings
    cells = pd.DataFrame(means).assign(people=aligned.human @ ratings / aligned.human.sum(axis=1))
    rows = {
        task.survey.dimension_names[position]: {
            "mae": (own["builtin"] - own["people"]).abs().mean(),
            "prior_mae": (own["prior"] - own["people"]).abs().mean(),
            "bias": (own["builtin"] - own["people"]).mean(),
            "r": own["builtin"].corr(own["people"]),
        }
        for position, own in cells.groupby(aligned.dimension)
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def scores_table() -> list[str]:
    lines = ["| corpus | texts | `cramer` | `cramer` of `prior` | `skill` |", "|---|--:|--:|--:|--:|"]
    for corpus, name in CORPORA.items():
        own, prior = (load_task(name).score(RESULTS / name / f"{system}.parquet") for system in ("builtin", "prior"))
        figures = f"{own['cramer']:.3f} | {prior['cramer']:.3f} | {own['skill']:.2f}"
        lines.append(f"| {corpus} | {own['situations']:,} | {figures} |")
    return lines


def errors_table(errors: pd.DataFrame) -> list[str]:
    lines = ["| dimension | " + " | ".join(f"{corpus}: error | bias | r" for corpus in CORPORA) + " |"]
    lines.append("|---|" + "--:|" * 3 * len(CORPORA))
    for dimension in errors.loc["EnVent"].index:
        own = errors.xs(dimension, level="dimension")
        shown = {
            one.Index: f"{one.mae:.2f} ({one.prior_mae:.2f}) | {one.bias:+z.2f} | {one.r:z.2f}"
            for one in own.itertuples()
        }
        lines.append(f"| {dimension} | {' | '.join(shown.get(corpus, ' | | ') for corpus in CORPORA)} |")
    return lines


def main() -> None:
    errors = pd.concat({corpus: errors_on(name) for corpus, name in CORPORA.items()}, names=["corpus", "dimension"])
    errors.to_csv(ERRORS_FILE, float_format="%.4f", lineterminator="\n")
    card = BUILTIN_FOLDER / "README.md"
    text = card.read_text(encoding="utf-8")
    for mark, lines in {"scores": scores_table(), "errors": errors_table(errors)}.items():
        text = re.sub(rf"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- /{mark} -->)", "\n".join([*lines, ""]), text)
    card.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
