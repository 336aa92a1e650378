"""The leaderboard's rows: measured bundles, and the figures that the papers report."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from math import inf
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cogbench.errors import CogbenchError
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import MAIN_BOARD, Bundle, board_of, builtin_task, builtin_tasks, bundle_paths
from cogbench.publishing.paired_tests import Pair, PairedTests
from cogbench.publishing.repeating import Repetition
from cogbench.publishing.row_details import details_of
from cogbench.publishing.row_names import ScoreRow, label, remarks_on
from cogbench.publishing.systems import Track, is_pinned, is_same_model, names_of, system_of
from cogbench.scoring.metrics import METRICS
from cogbench.scoring.uncertainty import LEVEL, SUFFIXES

_NO_FIGURES = {name + suffix: None for name in METRICS for suffix in SUFFIXES}
# A row is placed by the first of these that it has. The papers report only the last two.
_DISTANCES = ("cramer", "brier", "wasserstein", "wasserstein_tuned")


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
    _tell_apart(rows)
    return sorted((row | {"label": label(row)} for row in rows), key=_place)


def ranking_metric(row: ScoreRow) -> str:
    return next((name for name in _DISTANCES if row[name] is not None), _DISTANCES[-1])


def ranked_tracks(rows: list[ScoreRow]) -> list[list[ScoreRow]]:
    """The measured rows of one board, track by track. The track with the best system comes first."""
    tracks = [list(own) for _, own in groupby((row for row in rows if row["measured"]), lambda row: row["track"])]
    return sorted(tracks, key=lambda own: _distance(own[0]))


def by_board(rows: list[ScoreRow]) -> dict[str, list[ScoreRow]]:
    return {board: list(own) for board, own in groupby(rows, lambda row: board_of(row["task"]))}


def pairs_to_test(rows: list[ScoreRow]) -> list[Pair]:
    """Each system with the best of its track, and the best of each track with the best of the board."""
    pairs = []
    for board in by_board(rows).values():
        tracks = ranked_tracks(board)
        rivals = [(tracks[0][0], track[0]) for track in tracks[1:]]
        rivals += [(track[0], row) for track in tracks for row in track[1:]]
        pairs += [Pair(best["bundle"], row["bundle"], ranking_metric(best)) for best, row in rivals]
    return pairs


def with_tests(rows: list[ScoreRow], found: PairedTests) -> list[ScoreRow]:
    """Give each row that has a better rival its `against_best`. `tied` is None if the two could not be tested."""
    labels = {row["bundle"]: row["label"] for row in rows if row["measured"]}
    tests, outcomes = {test.pair: test for test in found.tests}, {}
    for pair in pairs_to_test(rows):
        difference, p = (tests[pair].difference, tests[pair].p) if pair in tests else (None, None)
        outcomes[pair.other] = {"label": labels[pair.best], "bundle": pair.best, "metric": pair.metric}
        outcomes[pair.other] |= {"difference": difference, "p": p, "tied": None if p is None else p >= LEVEL}
    return [row | {"against_best": outcomes.get(row.get("bundle", ""))} for row in rows]


def _distance(row: ScoreRow) -> float:
    return inf if (value := row[ranking_metric(row)]) is None else float(value)


def _place(row: ScoreRow) -> tuple[Any, ...]:
    board, track = board_of(row["task"]), get_args(Track).index(row["track"])
    return board != MAIN_BOARD, board, track, not row["measured"], _distance(row)


def _tell_apart(rows: list[ScoreRow]) -> None:
    """Add a note to the measured rows that share a name on a board: the track, the file or, at last, its whole path."""
    notes: list[Callable[[ScoreRow], str]] = [
        lambda row: row["track"],
        lambda row: Path(row["bundle"]).name,
        lambda row: row["bundle"],
    ]
    for note in notes:
        namesakes = defaultdict(list)
        for row in rows:
            namesakes[board_of(row["task"]), _as_read(label(row))].append(row)
        for same in namesakes.values():
            if len({note(row) if row["measured"] else None for row in same}) > 1:
                for row in (row for row in same if row["measured"]):
                    row["notes"].append(note(row))


def _measured(path: Path, bundle: Bundle, namesakes: list[Provenance]) -> ScoreRow:
    """A bundle's row. If other bundles have the same name (`namesakes`), the row says how its model differs."""
    if bundle.task not in builtin_tasks():
        raise CogbenchError(f"{path} is a bundle of {bundle.task}, which is not built in. Upgrade cogbench.")
    record, system, spec = bundle.record, bundle.system, builtin_task(bundle.task).spec
    remarks = remarks_on(record, spec)
    if any(names_of(other) != names_of(record) for other in namesakes):
        whole = "+".join(names_of(record))
        system = whole if system == system_of(bundle.provenance) else f"{system}: {whole}"
    if any(names_of(other) == names_of(record) and is_same_model(record, other) is False for other in namesakes):
        remarks["notes"] += _weights(record)
    remarks["notes"] += ["calibrated"] * (record.calibration is not None) + ["history"] * (bundle.track == "history")
    row = _row(system, bundle.task, bundle.track, bundle.method, measured=True) | remarks
    row |= {"bundle": f"{path.parent.name}/{path.name}", "training_data": record.training_data}
    repetition = Repetition(record, path.stem)
    row |= {"details": details_of(record, spec), "commands": repetition.commands, "command_gaps": repetition.gaps}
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
    """Names look alike if they differ only in letter case, spacing, invisible characters or how an accent is stored."""
    visible = (letter for letter in unicodedata.normalize("NFKC", name) if unicodedata.category(letter) != "Cf")
    return " ".join("".join(visible).casefold().split())


def _row(system: str, task: str, track: str, method: str, *, measured: bool) -> ScoreRow:
    about = {"system": system, "task": task, "track": track, "method": method, "measured": measured}
    return about | {"settings": {}, "notes": []} | _NO_FIGURES
