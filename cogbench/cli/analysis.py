"""The commands that analyse stored Predictions. They load no model."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cogbench.cli.options import AsJson, Encoding, Replace, Reworded, TaskName
from cogbench.errors import CogbenchError

if TYPE_CHECKING:
    from cogbench.predictions import Predictions

app = typer.Typer()

_RUN = "A run's Predictions, or a CSV of item_id,dimension,p1..pK."


@app.command()
def score(
    task: TaskName,
    file: Annotated[
        Path | None, typer.Argument(help="A run's Predictions, or a CSV of item_id,dimension,p1..pK.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="Score uniform, majority or prior instead of a file.")] = None,
    temperature: Annotated[float | None, typer.Option(help="Apply this temperature to the probabilities.")] = None,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    as_json: AsJson = False,
) -> None:
    """Score stored predictions, or a baseline."""
    from cogbench.cli.display import show_scores
    from cogbench.task import load_task

    if (file is None) == (baseline is None):
        raise CogbenchError("Give a FILE of predictions or a --baseline, and not both.")
    loaded = load_task(task)
    predictions = loaded.read_predictions(file, encoding, reworded=reworded) if file else loaded.baseline(str(baseline))
    scores = loaded.score(predictions, temperature)
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        show_scores(loaded, predictions, scores)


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
    reworded: Reworded = False,
    replace: Replace = False,
) -> None:
    """Write one page with the scores and the paper's analyses."""
    if names and len(names) != len(files):
        raise CogbenchError("Give --name once for each FILE, in the same order.")

    from cogbench.cli.own_outputs import is_export, is_report
    from cogbench.files import atomic_write, write_text
    from cogbench.outputs import Outputs
    from cogbench.rendering.html import render
    from cogbench.rendering.sections import Report
    from cogbench.task import load_task

    loaded = load_task(task)
    outputs = Outputs([*loaded.files, *files], replace=replace)
    outputs.check(output, is_report, suffixes=(".html", ".htm"))
    if export and export.is_file():
        raise CogbenchError(f"--export names a folder, and {export} is a file.")
    runs = [loaded.read_predictions(file, encoding, reworded=reworded) for file in files]
    sections = Report(loaded, dict(zip(_distinct_names(runs, names), runs, strict=True))).sections()
    # Which figures and tables there are is known only now. None is written unless all may be.
    exports = {export / name: data for one in sections for name, data in one.exports().items()} if export else {}
    earlier_page = output.read_bytes() if exports and output.is_file() else b""
    for path, data in exports.items():
        outputs.check(path, partial(is_export, new=data, earlier_page=earlier_page), "--export")
    write_text(output, render("report.html", task=loaded, sections=sections))
    for path, data in exports.items():
        with atomic_write(path) as temporary:
            temporary.write_bytes(data)
    print(f"Wrote {output}.")


@app.command()
def compare(
    task: TaskName,
    a: Annotated[str, typer.Argument(help=f"{_RUN} Or uniform, majority or prior.")],
    b: Annotated[str, typer.Argument(help="Likewise. Differences are B minus A.")],
    metric: Annotated[str | None, typer.Option(help="The metric that decides. The default is cramer.")] = None,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    as_json: AsJson = False,
) -> None:
    """Test whether one system is really better than another."""
    from cogbench.analysis.comparison import compare
    from cogbench.cli.display import show_comparison
    from cogbench.scoring.baselines import BASELINES
    from cogbench.task import load_task

    loaded = load_task(task)
    first, second = (
        loaded.baseline(one) if one in BASELINES else loaded.read_predictions(one, encoding, reworded=reworded)
        for one in (a, b)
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
    reworded: Reworded = False,
    replace: Replace = False,
) -> None:
    """Calibrate predictions on the raters' ratings, cross-fitted."""
    from cogbench.analysis.calibration import Calibrator
    from cogbench.cli.display import figure, show_table
    from cogbench.cli.own_outputs import is_calibrated_run
    from cogbench.files import write_text
    from cogbench.outputs import Outputs
    from cogbench.scoring.cell_scores import CELL_METRICS
    from cogbench.scoring.summary import caveats
    from cogbench.tables.writing import to_csv
    from cogbench.task import load_task

    loaded = load_task(task)
    outputs = Outputs([*loaded.files, file, calibrator], replace=replace)
    outputs.check(output, is_calibrated_run, suffixes=(".parquet", ".csv"))
    outputs.check(save_calibrator, lambda path: bool(Calibrator.load(path)), "--save-calibrator")
    run = loaded.read_predictions(file, encoding, reworded=reworded)
    before = loaded.score(run)
    fitted = Calibrator.load(calibrator) if calibrator else Calibrator.fit(loaded.survey, run, loaded.name)
    calibrated = fitted.apply(loaded.survey, run, reworded=reworded)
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


def _distinct_names(runs: list["Predictions"], given: list[str] | None) -> list[str]:
    from cogbench.publishing.systems import system_of, track_of
    from cogbench.rendering.figures import PEOPLE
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
