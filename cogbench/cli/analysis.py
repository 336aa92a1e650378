"""The commands that analyse stored Predictions. They load no model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cogbench.cli.options import AsJson, By, Encoding, Replace, Reworded, TaskName
from cogbench.errors import CogbenchError

app = typer.Typer()

_RUN = "A run's Predictions, lm-eval's output folder, or a CSV of item_id,dimension,p1..pK."


@app.command()
def score(
    task: TaskName,
    run: Annotated[str | None, typer.Argument(help=_RUN)] = None,
    baseline: Annotated[str | None, typer.Option(help="Score uniform, majority or prior instead of a run.")] = None,
    temperature: Annotated[float | None, typer.Option(help="Apply this temperature to the probabilities.")] = None,
    by: By = None,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    as_json: AsJson = False,
) -> None:
    """Score stored predictions, or a baseline."""
    if (run is None) == (baseline is None):
        raise CogbenchError("Give a RUN or a --baseline, and not both.")

    from cogbench.api.analysing import score
    from cogbench.task import load_task

    loaded = load_task(task)
    predictions = loaded.read_predictions(run, encoding, reworded=reworded) if run else loaded.baseline(str(baseline))
    scores = score(loaded, predictions, temperature, by=by)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    print(f"{loaded.name}: {loaded.spec.description}".rstrip(": "))
    if "model" in (made := predictions.provenance):
        print(f"A run of {made['model']} on {made['task']}.")
    print(f"\n{scores}")


@app.command()
def report(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task, a group, or several with commas between them.")],
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help=_RUN)],
    output: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    names: Annotated[list[str] | None, typer.Option("--name", help="What to call a system. Once for each.")] = None,
    export: Annotated[Path | None, typer.Option(help="A folder for every figure and table, in every format.")] = None,
    by: By = None,
    no_texts: Annotated[bool, typer.Option("--no-texts", help="Leave the corpus's texts out, for sharing.")] = False,
    reported: Annotated[
        bool, typer.Option("--reported", help="Put the papers' figures in LaTeX, and in tables of several tasks.")
    ] = False,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    replace: Replace = False,
) -> None:
    """Write one page with the scores and the paper's analyses or, for several tasks, with systems by corpora."""
    from cogbench.api.reporting import report

    page = report(
        task,
        [*runs],
        output,
        names=names,
        export=export,
        by=by,
        texts=not no_texts,
        reported=reported,
        encoding=encoding,
        reworded=reworded,
        replace=replace,
    )
    print(f"Wrote {page}.")


@app.command()
def compare(
    task: TaskName,
    a: Annotated[str, typer.Argument(help=f"{_RUN} Or uniform, majority or prior.")],
    b: Annotated[str, typer.Argument(help="Likewise. Differences are B minus A.")],
    metric: Annotated[
        str | None, typer.Option(help="The metric that decides: cramer, brier or skill by default.")
    ] = None,
    by: By = None,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    as_json: AsJson = False,
) -> None:
    """Test whether one system is really better than another."""
    from cogbench.api.analysing import compare
    from cogbench.task import load_task

    loaded = load_task(task)
    first, second = (loaded.read_predictions(one, encoding, reworded=reworded) for one in (a, b))
    found = compare(loaded, first, second, metric, by=by)
    print(json.dumps(found, indent=2) if as_json else found)


@app.command()
def calibrate(
    task: TaskName,
    run: Annotated[str, typer.Argument(help=_RUN)],
    output: Annotated[Path, typer.Option(help="The Predictions to write: .parquet, or .csv without their record.")],
    history: Annotated[
        bool, typer.Option("--history", help="Predict each rater apart, from how they answered other situations.")
    ] = False,
    calibrator: Annotated[Path | None, typer.Option(help="Apply this saved calibrator, and fit none.")] = None,
    save_calibrator: Annotated[Path | None, typer.Option(help="Keep the fitted calibrator, as JSON.")] = None,
    encoding: Encoding = "utf-8",
    reworded: Reworded = False,
    replace: Replace = False,
) -> None:
    """Calibrate predictions on the raters' ratings, cross-fitted."""
    from cogbench.api.analysing import calibrate
    from cogbench.cli.display import show_table
    from cogbench.corpora.prediction_tables import calibrated_csv
    from cogbench.files import write_text
    from cogbench.outputs import Outputs
    from cogbench.own_outputs import is_calibrated_run
    from cogbench.scoring.caveats import caveats
    from cogbench.task import load_task
    from cogbench.text_tables import figure

    loaded = load_task(task)
    given = loaded.read_predictions(run, encoding, reworded=reworded)
    outputs = Outputs([*loaded.files, Path(given.source), calibrator], replace=replace)
    outputs.check(output, is_calibrated_run, suffixes=(".parquet", ".csv"))
    if save_calibrator and save_calibrator.resolve() == output.resolve():
        raise CogbenchError(f"--output and --save-calibrator both name {output}. Give each a file of its own.")
    before, as_csv = loaded.score(given), output.suffix.lower() == ".csv"
    if as_csv and before["failed_cells"]:
        raise CogbenchError("A CSV cannot say which cells had no valid reply. Give a .parquet --output.")
    calibrated = calibrate(
        loaded,
        given,
        history=history,
        calibrator=calibrator,
        save_calibrator=save_calibrator,
        reworded=reworded,
        replace=replace,
    )
    if as_csv:
        write_text(output, calibrated_csv(calibrated, loaded.survey))
    else:
        calibrated.save(output, replace=replace)
    after = loaded.score(calibrated)
    show_table(
        ["metric", "before", "calibrated"],
        ([name, figure(before[name]), figure(after[name])] for name in after.metrics),
    )
    print(*caveats(after), f"Wrote {output}.", sep="\n")
