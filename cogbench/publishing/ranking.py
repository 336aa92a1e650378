"""The leaderboard's rows: measured bundles, and the figures that the papers report."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cogbench.errors import CogbenchError
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import MAIN_BOARD, Bundle, board_of, builtin_task, builtin_tasks, bundle_paths
from cogbench.publishing.row_names import ScoreRow, label, remarks_on
from cogbench.publishing.systems import Track, is_pinned, is_same_model, names_of, system_of
from cogbench.scoring.metrics import HEADLINE, METRICS
from cogbench.scoring.uncertainty import SUFFIXES

_NO_FIGURES = {name + suffix: None for name in METRICS for suffix in SUFFIXES}


def reported() -> list[ScoreRow]:
    """The papers' figures. An LLM's figure at its best temperature goes in the `_tuned` column."""
    table = pd.read_csv(Path(__file__).with_name("reported.csv"))
    stated: list[Any] = [row.dropna().to_dict() for _, row in table.iterrows()]
    return [_row(row["system"], row["task"], row["track"], row["method"], measured=False) | row for row in stated]


def leaderboard(folder: Path) -> list[ScoreRow]:
    """All rows, ordered by board, by track and by `cramer`. The papers report no `cramer`, so their rows come last."""
    bundles = {path: Bundle.read(path) for path in bundle_paths(folder)}
    namesakes = defaultdict(list)
    for bundle in bundles.values():
        namesakes[_as_read(bundle.system)].append(bundle.record)
    rows = [_measured(path, one, namesakes[_as_read(one.system)]) for path, one in bundles.items()] + reported()

    def name_on_board(row: ScoreRow) -> tuple[str, str]:
        return board_of(row["task"]), _as_read(label(row))

    counts = Counter(map(name_on_board, rows))
    for row in rows:
        if row["measured"] and counts[name_on_board(row)] > 1:
            row["notes"].append(Path(row["bundle"]).name)

    def place(row: ScoreRow) -> tuple[Any, ...]:
        board, track = board_of(row["task"]), get_args(Track).index(row["track"])
        distances = [row[name] for name in HEADLINE if row[name] is not None and not METRICS[name].higher_is_better]
        return board != MAIN_BOARD, board, track, row[HEADLINE[0]] is None, distances[:1]

    return sorted((row | {"label": label(row)} for row in rows), key=place)


def _measured(path: Path, bundle: Bundle, namesakes: list[Provenance]) -> ScoreRow:
    """A bundle's row. If other bundles have the same name (`namesakes`), the row says how its model differs."""
    if bundle.task not in builtin_tasks():
        raise CogbenchError(f"{path} is a bundle of {bundle.task}, which is not built in. Upgrade cogbench.")
    record, system = bundle.record, bundle.system
    remarks = remarks_on(record, builtin_task(bundle.task).spec)
    if any(names_of(other) != names_of(record) for other in namesakes):
        whole = "+".join(names_of(record))
        system = whole if system == system_of(bundle.provenance) else f"{system}: {whole}"
    if any(names_of(other) == names_of(record) and is_same_model(record, other) is False for other in namesakes):
        remarks["notes"] += _weights(record)
    if bundle.track == "calibrated":
        remarks["notes"].append("calibrated")
    row = _row(system, bundle.task, bundle.track, bundle.method, measured=True) | remarks
    row |= {"bundle": f"{path.parent.name}/{path.name}", "training_data": record.training_data}
    return row | {key: value if bundle.still_holds(key) else None for key, value in bundle.scores.items()}


def _weights(record: Provenance) -> list[str]:
    """The start of each hash that tells two models of one name apart."""
    hashes = {
        "revision": record.revision,
        "adapter revision": record.adapter_revision,
        "weights": None if is_pinned(record) else record.model_sha256 or record.paths_sha256,
    }
    return [f"{name} {value[:7]}" for name, value in hashes.items() if value]


def _as_read(name: str) -> str:
    """Names that differ only in letter case or spacing look alike in a table."""
    return " ".join(name.casefold().split())


def _row(system: str, task: str, track: str, method: str, *, measured: bool) -> ScoreRow:
    about = {"system": system, "task": task, "track": track, "method": method, "measured": measured}
    return about | {"settings": {}, "notes": []} | _NO_FIGURES
