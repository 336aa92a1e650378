"""`cogbench.report`: one page with the scores and the paper's analyses."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from cogbench.analysis.subgroups import Subgroups
from cogbench.api.arguments import TaskLike, as_runs, as_tasks
from cogbench.argument_types import checks_types
from cogbench.errors import CogbenchError, listing
from cogbench.files import atomic_write, write_text
from cogbench.outputs import Outputs
from cogbench.own_outputs import EXPORT_CHECKSUMS, checksum_line, is_export, is_report
from cogbench.predictions import Predictions
from cogbench.publishing.lineup import line_up
from cogbench.rendering.analyses.situations import WORST
from cogbench.rendering.html import render
from cogbench.rendering.overview import Overview
from cogbench.rendering.report import Report
from cogbench.rendering.run_names import by_name
from cogbench.task import RunLike, Task


@checks_types
def report(
    task: TaskLike | list[TaskLike] | tuple[TaskLike, ...],
    runs: RunLike | list[RunLike] | tuple[RunLike, ...],
    output: str | Path = "report.html",
    *,
    names: list[str] | tuple[str, ...] | None = None,
    export: str | Path | None = None,
    by: str | None = None,
    texts: bool = True,
    reported: bool = False,
    encoding: str = "utf-8",
    reworded: bool = False,
    replace: bool = False,
) -> Path:
    """Write one self-contained page with the findings, the scores, a look-up of situations and the analyses.

    For a group or several tasks, the page has systems by corpora, and each system's robustness.

    Args:
        task: as in `score`; or a group, or a list of tasks.
        runs: a run as in `score`, or a list of them. An output folder stands for all its runs on the task.
        output: the page to write.
        names: what to call the systems, one for each. The default is each model's name.
        export: a folder for every figure and table, in every format.
        by: as in `score`. The page then has a section on each group. It takes one task.
        texts: False leaves the situations' texts and other fields out of the page and of every export, for sharing.
        reported: put the papers' figures in the LaTeX tables, and in every table of several tasks.
        encoding: that of a CSV among the runs.
        reworded: as in `score`.
        replace: write over files that are not an earlier report's.

    Returns:
        The page's path.

    Example:
        >>> import cogbench
        >>> cogbench.report("cogapp_sample", ["uniform"], "uniform.html", names=["guessing"]).name
        'uniform.html'
    """
    tasks, output, names = as_tasks(task), Path(output), list(names or ())
    given = runs if isinstance(runs, list | tuple) else [runs]
    subgroups = None if by is None else _subgroups(tasks, by, texts=texts)
    if len(tasks) > 1:
        lineup = line_up(tasks, given, names, reworded=reworded, encoding=encoding)
        loaded = [run for system in lineup.systems for _, run in system.runs]
        outputs = _checked_outputs(lineup.tasks, loaded, output, export, replace=replace)
        sections = Overview(lineup, reported=reported).sections()
        title = Path(task).stem if isinstance(task, str | Path) and "," not in str(task) else f"{len(tasks)} tasks"
        description = f"The tasks are {listing((one.name for one in lineup.tasks), 30)}."
    else:
        (only,) = tasks
        loaded = [one for run in given for one in as_runs(only, run, reworded=reworded, encoding=encoding)]
        systems = by_name(loaded, names, only.spec)
        outputs = _checked_outputs(tasks, loaded, output, export, replace=replace)
        sections = Report(only, systems, subgroups=subgroups, texts=texts, reported=reported).sections()
        title, description = only.name, only.spec.description
    # Which figures and tables there are is known only now. None is written unless all may be.
    exports = {Path(export, name): data for one in sections for name, data in one.exports().items()} if export else {}
    earlier_page = output.read_bytes() if exports and output.is_file() else b""
    for path in exports:
        outputs.check(path, partial(is_export, earlier_page=earlier_page), "--export")
    if export and not texts:
        _refuse_earlier_texts(Path(export), exports)
    write_text(output, render("report.html", title=title, description=description, sections=sections))
    for path, data in exports.items():
        with atomic_write(path) as temporary:
            temporary.write_bytes(data)
    if export:
        checksums = "".join(checksum_line(path.name, data) for path, data in exports.items())
        write_text(Path(export, EXPORT_CHECKSUMS), checksums)
    return output


def _subgroups(tasks: list[Task], column: str, *, texts: bool) -> Subgroups:
    if len(tasks) > 1:
        raise CogbenchError(
            "--by takes one task, since each has its own raters and situations. Report them one by one."
        )
    subgroups = Subgroups.of(tasks[0].survey, column)
    if not (texts or subgroups.of_raters):
        raise CogbenchError(f"--by {column} would show a field of the situations, which --no-texts hides. Give one.")
    return subgroups


def _checked_outputs(
    tasks: list[Task], runs: list[Predictions], output: Path, export: str | Path | None, *, replace: bool
) -> Outputs:
    reads = [*(file for task in tasks for file in task.files), *(Path(run.source) for run in runs)]
    outputs = Outputs(reads, replace=replace)
    outputs.check(output, is_report, suffixes=(".html", ".htm"))
    if export and Path(export).is_file():
        raise CogbenchError(f"--export names a folder, and {export} is a file.")
    return outputs


def _refuse_earlier_texts(folder: Path, replaced: Collection[Path]) -> None:
    """A folder that is to be shared must not keep the texts of an earlier export."""
    if kept := sorted(path.name for path in folder.glob(f"{WORST}*") if path not in replaced):
        raise CogbenchError(
            f"{folder} holds {listing(kept)}, from an earlier report that may quote the texts. "
            "Remove these, or give another --export."
        )
