"""From a run to a published number. These commands read stored Predictions, and load no model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogbench.cli.options import AsJson, Encoding, TaskName, check_output
from cogbench.errors import CogbenchError

if TYPE_CHECKING:
    from cogbench.predictions import Predictions

app = typer.Typer()

_RUN = "A run's Predictions, or a CSV of item_id,dimension,p1..pK."
Results = Annotated[Path, typer.Option(help="The folder of bundles.")]


@app.command()
def report(
    task: TaskName,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=_RUN)],
    output: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    names: Annotated[
        list[str] | None, typer.Option("--name", help="What to call a system. Once for each FILE.")
    ] = None,
    export: Annotated[Path | None, typer.Option(help="A folder for every figure and table, in every format.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Write one page with the scores and the paper's analyses."""
    check_output(output, *files, suffixes=(".html", ".htm"))
    if names and len(names) != len(files):
        raise CogbenchError("Give --name once for each FILE, in the same order.")

    from cogbench.files import atomic_write, write_text
    from cogbench.report.html import render
    from cogbench.report.sections import Report
    from cogbench.task import load_task

    loaded = load_task(task)
    runs = [loaded.read_predictions(file, encoding) for file in files]
    sections = Report(loaded, dict(zip(_distinct_names(runs, names), runs, strict=True))).sections()
    write_text(output, render("report.html", task=loaded, sections=sections))
    for section in sections if export else ():
        for name, data in section.exports().items():
            with atomic_write(Path(str(export), name)) as temporary:
                temporary.write_bytes(data)
    print(f"Wrote {output}.")


@app.command()
def compare(
    task: TaskName,
    a: Annotated[str, typer.Argument(help=f"{_RUN} Or uniform, majority or prior.")],
    b: Annotated[str, typer.Argument(help="Likewise. Differences are B minus A.")],
    metric: Annotated[str | None, typer.Option(help="The metric that decides. The default is cramer.")] = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Test whether one system is really better than another."""
    from cogbench.analysis.comparison import compare
    from cogbench.cli.display import show_comparison
    from cogbench.scoring.baselines import BASELINES
    from cogbench.task import load_task

    loaded = load_task(task)
    first, second = (
        loaded.baseline(one) if one in BASELINES else loaded.read_predictions(one, encoding) for one in (a, b)
    )
    found = {"task": loaded.name, "a": a, "b": b} | compare(loaded.survey, first, second, metric)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        show_comparison(found, len(loaded.survey.situations))


@app.command()
def calibrate(
    task: TaskName,
    file: Annotated[Path, typer.Argument(help=_RUN)],
    output: Annotated[Path, typer.Option(help="The Predictions to write: .parquet, or .csv without their record.")],
    calibrator: Annotated[Path | None, typer.Option(help="Apply this saved calibrator, and fit none.")] = None,
    save_calibrator: Annotated[Path | None, typer.Option(help="Keep the fitted calibrator, as JSON.")] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Calibrate predictions on the raters' ratings, cross-fitted."""
    check_output(output, file, calibrator, suffixes=(".parquet", ".csv"))
    check_output(save_calibrator, file, output, option="--save-calibrator")

    from cogbench.analysis.calibration import Calibrator
    from cogbench.cli.display import figure, show_table
    from cogbench.files import write_text
    from cogbench.scoring.cell_scores import CELL_METRICS
    from cogbench.scoring.summary import caveats
    from cogbench.spreadsheets import to_csv
    from cogbench.task import load_task

    loaded = load_task(task)
    run = loaded.read_predictions(file, encoding)
    before = loaded.score(run)
    fitted = Calibrator.load(calibrator) if calibrator else Calibrator.fit(loaded.survey, run, loaded.name)
    calibrated = fitted.apply(loaded.survey, run)
    if output.suffix.lower() == ".csv":
        if before["failed_cells"]:
            raise CogbenchError("A CSV cannot say which cells had no valid reply. Give a .parquet --output.")
        frame = calibrated.to_frame().drop(columns=["valid", "asked"], errors="ignore")
        write_text(output, to_csv(frame.assign(track="calibrated")))
    else:
        calibrated.save(output)
    if save_calibrator:
        fitted.save(save_calibrator)
    after = loaded.score(calibrated)
    rows = ([name, figure(before[name]), figure(after[name])] for name in (*CELL_METRICS, "skill"))
    show_table(["metric", "before", "calibrated"], rows)
    for caveat in caveats(after):
        print(caveat)
    print(f"Wrote {output}. It has learnt from ratings of {fitted.fitted_on['task']}: report it as calibrated.")


@app.command()
def publish(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="lm-eval's --output_path or results file, or Predictions.")
    ],
    name: Annotated[str | None, typer.Option(help="The system's name. The default is the model's.")] = None,
    results: Results = Path("results"),
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a bundle of the same name.")] = False,
) -> None:
    """Write a bundle that others can check."""
    from cogbench.predictions import Predictions
    from cogbench.publishing.bundles import find_runs, publish

    loaded = [Predictions.load(path) for run in runs for path in find_runs(run)]
    for path in publish(loaded, results, name, replacing=replace):
        print(f"Wrote {path} and its .parquet.")


@app.command()
def leaderboard(
    results: Results = Path("results"),
    output: Annotated[Path | None, typer.Option(help="The page. The default is leaderboard.html in --results.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Recompute every bundle's scores. Write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Build the leaderboard's page, and its tables in the README."""
    from cogbench.files import read_text, write_text
    from cogbench.publishing.bundles import bundle_paths, verify
    from cogbench.publishing.ranking import leaderboard
    from cogbench.report.leaderboard import page, with_tables

    check_output(output, suffixes=(".html", ".htm"))
    rows, readme = leaderboard(results), results.resolve().parent / "README.md"
    for path in bundle_paths(results) if check else ():
        verify(path)
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    files = {output or results / "leaderboard.html": page(rows)}
    if readme.is_file():
        files[readme] = with_tables(read_text(readme), rows)
    for path, text in files.items():
        if not path.is_file() or read_text(path) != text:
            if check:
                raise CogbenchError(f"{path} does not show the bundles as they are. Run `cogbench leaderboard`.")
            write_text(path, text)
            print(f"Wrote {path}.")
    print(f"{sum(row['measured'] for row in rows):,} bundles{', all recomputed' * check}.")


def _distinct_names(runs: list["Predictions"], given: list[str] | None) -> list[str]:
    from cogbench.publishing.records import system_of, track_of
    from cogbench.report.figures import PEOPLE
    from cogbench.scoring.baselines import BASELINES

    def name_of(run: "Predictions") -> str:
        system = system_of(run.provenance)
        return system + ", calibrated" * (track_of(run.provenance) == "calibrated") if system else Path(run.source).stem

    names = given or [*map(name_of, runs)]
    tasks = [run.provenance.get("task") for run in runs]
    names = [
        f"{name} on {task}" if task and names.count(name) > 1 and len(set(tasks)) > 1 else name
        for name, task in zip(names, tasks, strict=True)
    ]
    taken = [*names, PEOPLE, *BASELINES]
    return [f"{name} ({number})" if taken.count(name) > 1 else name for number, name in enumerate(names, 1)]
