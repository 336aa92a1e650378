"""`cogbench.report`: one page with the scores and the paper's analyses."""

from functools import partial
from pathlib import Path

from cogbench.api.arguments import TaskLike, as_runs, as_task
from cogbench.argument_types import checks_types
from cogbench.errors import CogbenchError, listing
from cogbench.files import atomic_write, write_text
from cogbench.outputs import Outputs
from cogbench.own_outputs import EXPORT_CHECKSUMS, checksum_line, is_export, is_report
from cogbench.predictions import Predictions
from cogbench.publishing.systems import system_of, track_of
from cogbench.rendering.figures import PEOPLE
from cogbench.rendering.html import render
from cogbench.rendering.report import Report
from cogbench.scoring.baselines import BASELINES
from cogbench.task import RunLike


@checks_types
def report(
    task: TaskLike,
    runs: RunLike | list[RunLike] | tuple[RunLike, ...],
    output: str | Path = "report.html",
    *,
    names: list[str] | tuple[str, ...] | None = None,
    export: str | Path | None = None,
    reworded: bool = False,
    replace: bool = False,
) -> Path:
    """Write one self-contained page with the scores and the paper's analyses.

    Args:
        task: as in `score`.
        runs: a run as in `score`, or a list of them. An output folder stands for all its runs on the task.
        output: the page to write.
        names: what to call the systems, one for each run. The default is each model's name.
        export: a folder for every figure and table, in every format.
        reworded: as in `score`.
        replace: write over files that are not an earlier report's.

    Returns:
        The page's path.

    Example:
        >>> import cogbench
        >>> cogbench.report("cogapp_sample", ["uniform"], "uniform.html", names=["guessing"]).name
        'uniform.html'
    """
    task, output = as_task(task), Path(output)
    given = runs if isinstance(runs, list | tuple) else [runs]
    loaded = [one for run in given for one in as_runs(task, run, reworded=reworded)]
    if not loaded:
        raise CogbenchError("A report needs at least one run.")
    if names and len(names) != len(loaded):
        sources = listing(run.source for run in loaded)
        raise CogbenchError(f"Give one name (--name) for each run, in the same order. The runs are {sources}.")
    outputs = Outputs([*task.files, *(Path(run.source) for run in loaded)], replace=replace)
    outputs.check(output, is_report, suffixes=(".html", ".htm"))
    if export and Path(export).is_file():
        raise CogbenchError(f"--export names a folder, and {export} is a file.")
    sections = Report(task, dict(zip(_distinct_names(loaded, list(names or ())), loaded, strict=True))).sections()
    # Which figures and tables there are is known only now. None is written unless all may be.
    exports = {Path(export, name): data for one in sections for name, data in one.exports().items()} if export else {}
    earlier_page = output.read_bytes() if exports and output.is_file() else b""
    for path in exports:
        outputs.check(path, partial(is_export, earlier_page=earlier_page), "--export")
    write_text(output, render("report.html", title=task.name, description=task.spec.description, sections=sections))
    for path, data in exports.items():
        with atomic_write(path) as temporary:
            temporary.write_bytes(data)
    if export:
        checksums = "".join(checksum_line(path.name, data) for path, data in exports.items())
        write_text(Path(export, EXPORT_CHECKSUMS), checksums)
    return output


def _distinct_names(runs: list[Predictions], given: list[str]) -> list[str]:
    def name_of(run: Predictions) -> str:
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
