"""What a row of scores is called: its system, and all that a reader needs to compare it with the others."""

from typing import Any

from cogbench.errors import counted
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import builtin_task, builtin_tasks
from cogbench.publishing.changed_settings import described, settings_of
from cogbench.publishing.systems import needs_declaration
from cogbench.scoring.caveats import reply_caveats
from cogbench.spec.schema import TaskSpec

ScoreRow = dict[str, Any]


def remarks_on(record: Provenance, spec: TaskSpec) -> ScoreRow:
    """The keys of a run's row that `label` reads, besides its system, method and scores."""
    # A report may score a run on another task than it ran on, such as one with another method.
    if record.task != spec.task and record.task in builtin_tasks():
        spec = builtin_task(record.task).spec
    notes = []
    if record.task == spec.task and record.task_version not in (None, spec.metadata.version):
        notes.append(f"task version {record.task_version}")
    if record.backend and needs_declaration(record) and not record.trained_on:
        notes.append("training not declared")
    if record.unseen_mass:
        notes.append(f"unseen_mass={record.unseen_mass:g}")
    for share, what in ((record.unfinished_traces, "unfinished"), (record.counted_traces, "counted")):
        if share:
            notes.append(f"{share:.1%} of traces {what}")
    return {"settings": settings_of(record, spec), "notes": notes}


def with_settings(name: str, record: Provenance, spec: TaskSpec) -> str:
    """The name, with the run's method and settings where they are not the task's."""
    method = None if record.method == spec.method else record.method
    return label({"system": name, "measured": True, "method": method, "settings": remarks_on(record, spec)["settings"]})


def label(row: ScoreRow) -> str:
    said = [] if row["method"] in (None, "exact", "encoder", "baseline") else [row["method"]]
    said += [*described(row.get("settings", {})), *row.get("notes", [])]
    if (rate := row.get("valid_rate")) is not None and (rate == 0 or reply_caveats(0, rate)):
        said.append(f"only {rate:.1%} valid answers")
    if failed := row.get("failed_cells"):
        said.append(counted(failed, "failed cell"))
    if not row["measured"]:
        said.append("reported")
    return f"{row['system']} ({', '.join(said)})" if said else str(row["system"])
