"""The leaderboard's paired tests, which are those of `cogbench compare`.

A test needs the corpus. Its result is kept in a file beside the bundles, so that the page can be built without one.
"""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from cogbench.errors import CogbenchError
from cogbench.files import read_versioned
from cogbench.predictions import Predictions
from cogbench.publishing.bundles import Bundle, board_of, builtin_task
from cogbench.scoring.summary import Evaluation
from cogbench.tables.download import locate

FILE_NAME = "paired_tests.json"
_FORMAT_VERSION = 1
_CURE = "Run `cogbench leaderboard --refresh`."
# More than a figure differs between machines, or after rounding.
_TOLERANCE = 1e-5


class Pair(NamedTuple):
    """Two bundles of one board, by their paths in the results folder, and the metric that ranks them."""

    best: str
    other: str
    metric: str


class PairedTest(BaseModel):
    """The difference is `other` minus `best`. A test holds for as long as the two bundles' predictions stay."""

    best: str
    other: str
    metric: str
    predictions_sha256: list[str]
    difference: float | None
    p: float | None

    @property
    def pair(self) -> Pair:
        return Pair(self.best, self.other, self.metric)

    def agrees_with(self, fresh: Self) -> bool:
        figures = [(self.difference, fresh.difference), (self.p, fresh.p)]
        return all(a is b if a is None or b is None else math.isclose(a, b, abs_tol=_TOLERANCE) for a, b in figures)


class PairedTests(BaseModel):
    """The file of tests. It follows from the bundles, so it can always be made again."""

    format_version: int = _FORMAT_VERSION
    tests: list[PairedTest]

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_versioned(path, _FORMAT_VERSION, cls.model_validate, _CURE)

    def text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


class PairTester:
    """Gives the tests of a folder of bundles.

    Attributes:
        obstacles: why each test that is missing could not be made.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._stored = folder, _stored_tests(folder / FILE_NAME)
        self._evaluation = lru_cache(maxsize=3)(self._evaluate)
        self.obstacles: list[str] = []

    def available(self, pairs: list[Pair]) -> PairedTests:
        """The stored tests, and new ones where the corpus is in the data folder. Nothing is downloaded."""
        tests = []
        for pair in pairs:
            try:
                tests.append(self._still_valid(pair) or self._computed_offline(pair))
            except CogbenchError as error:
                self.obstacles.append(str(error))
        return PairedTests(tests=tests)

    def recomputed(self, pairs: list[Pair], *, must_agree: bool) -> PairedTests:
        """Every test from the predictions. A stored one that agrees stays, so that no machine changes a last digit."""
        tests = []
        for pair in pairs:
            stored, fresh = self._still_valid(pair), self._computed(pair)
            agrees = stored is not None and stored.agrees_with(fresh)
            if stored and must_agree and not agrees:
                path = self._folder / FILE_NAME
                raise CogbenchError(f"The test of {pair.other} in {path} does not follow from the bundles. {_CURE}")
            tests.append(stored if stored and agrees else fresh)
        return PairedTests(tests=tests)

    def _still_valid(self, pair: Pair) -> PairedTest | None:
        stored = self._stored.get(pair)
        return stored if stored and stored.predictions_sha256 == self._hashes(pair) else None

    def _computed_offline(self, pair: Pair) -> PairedTest:
        for table in builtin_task(self._board(pair.best)).spec.tables:
            locate(table, offline=True)
        return self._computed(pair)

    def _computed(self, pair: Pair) -> PairedTest:
        # SciPy's statistics take a second to import, and most builds find all their tests stored.
        from cogbench.analysis.comparison import paired_test

        best, other = (self._evaluation(bundle, pair.metric) for bundle in (pair.best, pair.other))
        test = paired_test(best, other, pair.metric)
        figures = {key: None if test[key] is None else round(test[key], 6) for key in ("difference", "p")}
        return PairedTest(**pair._asdict(), predictions_sha256=self._hashes(pair), **figures)

    def _evaluate(self, bundle: str, metric: str) -> Evaluation:
        run = Predictions.load((self._folder / bundle).with_suffix(".parquet"))
        return Evaluation(builtin_task(self._board(bundle)).survey, run, only=metric)

    def _board(self, bundle: str) -> str:
        return board_of(Bundle.read(self._folder / bundle).task)

    def _hashes(self, pair: Pair) -> list[str]:
        return [Bundle.read(self._folder / bundle).predictions_sha256 for bundle in (pair.best, pair.other)]


def _stored_tests(path: Path) -> dict[Pair, PairedTest]:
    """A file that is missing or cannot be read, as after a merge, holds none."""
    try:
        return {test.pair: test for test in PairedTests.read(path).tests}
    except CogbenchError:
        return {}
