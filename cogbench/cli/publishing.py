"""`cogbench publish` and `cogbench leaderboard`."""

import json
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import AsJson, Replace
from cogbench.errors import CogbenchError, counted

app = typer.Typer()

ResultsFolder = Annotated[Path, typer.Option(help="The folder of bundles.")]


class TrainedOn(StrEnum):
    NO_RATINGS = "no-ratings"
    OTHER_TEXTS = "other-texts"
    TASK_TEXTS = "task-texts"


_CHOICES = (
    "no-ratings if it has learnt from no ratings, other-texts if from ratings of other texts, "
    "or task-texts if from this task's texts"
)
_LONGEST_DESCRIPTION = 200


@app.command()
def publish(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="lm-eval's --output_path or results file, or Predictions.")
    ],
    name: Annotated[str | None, typer.Option(help="The system's name. The default is the model's.")] = None,
    trained_on: Annotated[
        TrainedOn | None, typer.Option(help=f"What the model was trained on: {_CHOICES}.", show_choices=False)
    ] = None,
    training_data: Annotated[str | None, typer.Option(help="With other-texts: which ratings, in a few words.")] = None,
    results: ResultsFolder = Path("results"),
    replace: Annotated[bool, typer.Option("--replace", help="Replace this system's earlier bundle.")] = False,
) -> None:
    """Write a bundle that others can check."""
    if training_data is not None and trained_on != TrainedOn.OTHER_TEXTS:
        raise CogbenchError("--training-data goes with --trained-on other-texts.")
    given = _declaration(trained_on, training_data) if trained_on else None

    from cogbench.publishing.bundles import Bundle
    from cogbench.publishing.submission import declared, plan, publish, stored_runs

    loaded = [one for path in runs for one in stored_runs(path)]
    planned = declared(plan(loaded, results, name, replacing=replace), results, given, _ask_what_it_was_trained_on)
    for path in publish(planned, results):
        print(f"Wrote {path} and its .parquet, on the {Bundle.read(path).track} track.")


@app.command()
def leaderboard(
    results: ResultsFolder = Path("results"),
    output: Annotated[Path | None, typer.Option(help="The page. The default is leaderboard.html in --results.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Recompute every bundle's scores. Write nothing.")] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="First write every bundle again from its stored predictions.")
    ] = False,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Build the leaderboard's page, its tables and paired tests in --results, and its top rows in the README."""
    if refresh and (check or as_json):
        raise CogbenchError("--refresh writes bundles, and --check and --json write nothing. Run them one by one.")

    from cogbench.files import read_text, write_text
    from cogbench.outputs import Outputs, is_page
    from cogbench.publishing import bundles, paired_tests, ranking
    from cogbench.rendering.leaderboard import GENERATED, markdown, page, with_top_rows

    paths = bundles.bundle_paths(results)
    output, readme = output or results / "leaderboard.html", results.resolve().parent / "README.md"
    tables, tests_file = results / "leaderboard.md", results / paired_tests.FILE_NAME
    if not (check or as_json):
        outputs = Outputs([readme, *paths, *(path.with_suffix(".parquet") for path in paths)], replace=replace)
        outputs.check(output, partial(is_page, title="cogbench leaderboard"), suffixes=(".html", ".htm"))
        outputs.check(tables, lambda path: read_text(path).startswith(GENERATED), "--results")
        outputs.check(tests_file, lambda path: bool(paired_tests.PairedTests.read(path)), "--results")
    for path in paths:
        if check:
            bundles.verify(path)
        if refresh:
            bundles.refresh(path)
    if older := sum(bundles.Bundle.read(path).stderr_version < bundles.STDERR_VERSION for path in paths):
        print(
            f"{older:,} bundles have standard errors that do not count raters, so their rows show no intervals. "
            "`cogbench leaderboard --refresh` recomputes them.",
            file=sys.stderr,
        )
    rows = ranking.leaderboard(results)
    tester, pairs = paired_tests.PairTester(results), ranking.pairs_to_test(rows)
    tests = tester.recomputed(pairs, must_agree=check) if check or refresh else tester.available(pairs)
    if obstacles := tester.obstacles:
        print(f"Marked as not tested: {counted(len(obstacles), 'row')}.", *dict.fromkeys(obstacles), file=sys.stderr)
    rows = ranking.with_tests(rows, tests)
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    files = {tests_file: tests.text(), output: page(rows, results.resolve().name), tables: markdown(rows)}
    if readme.is_file():
        files[readme] = with_top_rows(read_text(readme), rows)
    for path, text in files.items():
        if not path.is_file() or path.read_text(encoding="utf-8-sig", errors="replace") != text:
            if check:
                raise CogbenchError(f"{path} does not show the bundles as they are. Run `cogbench leaderboard`.")
            write_text(path, text)
            print(f"Wrote {path}.")
    print(f"{len(paths):,} bundles{', all recomputed' * (check or refresh)}.")


def _ask_what_it_was_trained_on(model: str, tasks: str) -> dict[str, str]:
    if not sys.stdin.isatty():
        raise CogbenchError(f"Say what {model} was trained on, which sets its track. Give --trained-on {_CHOICES}.")
    print(f"What was {model} trained on? It is to be ranked on {tasks}.\nAnswer {_CHOICES}.")
    while (answer := typer.prompt("Trained on").strip().lower()) not in list(TrainedOn):
        print(f"Answer {', '.join(TrainedOn)}.")
    return _declaration(TrainedOn(answer), None)


def _declaration(trained_on: TrainedOn, training_data: str | None) -> dict[str, str]:
    from cogbench.provenance import is_private

    if trained_on == TrainedOn.TASK_TEXTS:
        raise CogbenchError("A model that was trained on the task's texts is not tested by them, so it is not ranked.")
    if trained_on == TrainedOn.NO_RATINGS:
        return {"trained_on": trained_on.value}
    if training_data is None and sys.stdin.isatty():
        training_data = typer.prompt("Which ratings, in a few words")
    description = " ".join((training_data or "").split())
    if not 0 < len(description) <= _LONGEST_DESCRIPTION or is_private(description):
        raise CogbenchError(
            f"Say which ratings the model has learnt from with --training-data, in up to {_LONGEST_DESCRIPTION} "
            "characters. The words are published, so give no path, URL or e-mail address."
        )
    return {"trained_on": trained_on.value, "training_data": description}
