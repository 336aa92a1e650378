"""Printing scores and prompts for people."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from cogbench.predictions import Predictions
from cogbench.scoring.metrics import METRICS
from cogbench.scoring.summary import Scores, caveats
from cogbench.scoring.uncertainty import SUFFIXES, margin
from cogbench.task import Task


def figure(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else f"{value:z.{digits}f}"


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left")
    for row in rows:
        table.add_row(*row)
    # A table that is squeezed to fit a terminal has its figures cut in two.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def show_scores(task: Task, predictions: Predictions, scores: Scores) -> None:
    print(f"{task.name}: {task.spec.description}".rstrip(": "))
    made = predictions.provenance
    if "model" in made:
        print(f"A run of {made['model']} on {made['task']}.")
    if scores["partial"]:
        print(
            f"Partial run (--limit): {scores['situations']:,} of {len(task.survey.situations):,} situations. "
            "These figures are not the task's scores."
        )
    print()
    rows, errors = [], {name + end for name in scores for end in SUFFIXES[1:]}
    for name, value in scores.items():
        if value is None or isinstance(value, bool) or name in errors or name == "texts_seen_in_training":
            continue
        rows.append([name, figure(value)])
        if f"{name}_stderr" in scores:
            error, df, fixed = (scores[name + end] for end in SUFFIXES[1:])
            interval = "n/a" if error is None else f"± {figure(margin(error, df))}"
            better = "lower" if name in METRICS and not METRICS[name].higher_is_better else "higher"
            rows[-1] += [interval, figure(error), better, *[figure(fixed)] * bool(scores["raters"])]
    header = ["metric", "value", "95% interval", "stderr", "better"]
    show_table(header + ["stderr for these raters"] * bool(scores["raters"]), rows)
    print(f"The errors count {_samples(scores)}.")
    for caveat in caveats(scores):
        print(caveat)


def show_comparison(found: dict[str, Any], situations: int) -> None:
    def show(title: str, tests: dict[str, Any]) -> None:
        keys = ["a", "b", "difference", "low", "high", "p", "p_adjusted"]
        rows = ([name, *(figure(test[key]) for key in keys), "*" * test["significant"]] for name, test in tests.items())
        print()
        show_table([title, "A", "B", "B - A", "95% from", "to", "p", "adjusted p", ""], rows)

    metric = found["metric"]
    main = found["overall"][metric]
    better = "B" if (main["difference"] > 0) == METRICS[metric].higher_is_better else "A"
    verdict = f"{better} is better" if main["significant"] else "No difference is shown"
    print(f"A: {found['a']}\nB: {found['b']}\n")
    chance = "p < 0.0001" if main["p"] is not None and main["p"] < 1e-4 else f"p = {figure(main['p'])}"
    print(f"{verdict} in {metric} ({chance}).", *found["caveats"], sep="\n")
    if found["situations"] < situations:
        print(f"The two have only {found['situations']:,} of the task's {situations:,} situations in common.")
    show("overall", found["overall"])
    show(f"{metric} by dimension", found["dimensions"])
    higher = ", ".join(name for name in found["overall"] if METRICS[name].higher_is_better)
    print(
        f"\nLower is better{higher and f', except for {higher}'}. Tests are paired, and count {_samples(found)}."
        "\n* is an adjusted p below 0.05: Holm's correction, over the dimensions and over the other metrics."
        "\nThe intervals are not adjusted.\n"
        "\nThe paper's test (Table A8) that B's wasserstein is lower: one-tailed, unpaired, not corrected,"
        "\nand blind to shared raters."
    )
    show_table(["dimension", "p"], ([name, figure(p)] for name, p in found["paper_t_test"].items()))


def _samples(found: dict[str, Any]) -> str:
    raters = f" and {found['raters']:,} raters" if (found["raters"] or 0) > 1 else ""
    return f"{found['situations']:,} situations{raters}"


def show_prompt(prompt: dict[str, Any]) -> None:
    print("=== " + ", ".join(f"{key} {value}" for key, value in prompt.items() if key != "messages"))
    for message in prompt["messages"]:
        print(f"--- {message['role']}\n{message['content']}")
    print()


def stream_json_list(items: Iterable[Any]) -> None:
    """An item a line, since a task can have a million prompts."""
    separator = "["
    for item in items:
        print(separator, json.dumps(item), sep="\n", end="")
        separator = ","
    print("\n]")
