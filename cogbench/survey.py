"""The Survey: situations, dimensions, a scale, and what each rater answered."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, counted
from cogbench.files import json_hash

MISSING = -1
# More raters than this are a crowd, whose members share too few situations to be compared one by one.
MAX_ANNOTATORS = 20


@dataclass(frozen=True)
class Scale:
    """The whole numbers from `low` to `high`. Arrays hold a rating as its point: 0 for `low`, and so on."""

    low: int
    high: int

    @property
    def ratings(self) -> range:
        return range(self.low, self.high + 1)

    @property
    def size(self) -> int:
        return len(self.ratings)

    def __str__(self) -> str:
        return f"{self.low} to {self.high}"


@dataclass(frozen=True)
class Option:
    """One answer that a rater can give: its number, and its words if it has any."""

    value: int
    label: str | None = None


@dataclass(frozen=True)
class Dimension:
    """What raters were asked, and what they could answer.

    Attributes:
        low: the anchor, or words, at the first option. `high` is at the last option, and `middle` between the two.
        options: in the order of their points.
        ordered: whether the options run from less to more.
    """

    name: str
    statement: str
    low: str
    high: str
    middle: str | None = None
    # Training knows its data by the repr of the dimensions, and learns nothing from these two.
    options: tuple[Option, ...] = field(default=(), repr=False)
    ordered: bool = field(default=True, repr=False)


def text_hash(text: str) -> str:
    """Tells two texts apart without giving them away. Stored files hold it, so it must never change."""
    return hashlib.sha256(" ".join(unicodedata.normalize("NFC", text).split()).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A rating study. A *cell* is one situation on one dimension; a *response* is one rater's pass over a situation.

    Attributes:
        situations: a row per situation, indexed by id, with its `text` and any other fields for templates.
        responses: a row per response, sorted by situation: `situation` (its position) and `rater` (an id).
        profiles: a row per response, a column per thing known of its rater, and "" where it is unknown.
        points: shape (responses, dimensions); each rating's point on the scale, or MISSING.
        notes: what the source tables hold that the survey does not.
        named_raters: whether a rater's id means the same person in every situation.
    """

    scale: Scale
    dimensions: tuple[Dimension, ...]
    situations: pd.DataFrame
    responses: pd.DataFrame
    profiles: pd.DataFrame
    points: NDArray[np.int8]
    notes: tuple[str, ...] = ()
    named_raters: bool = False

    @classmethod
    def unrated(cls, scale: Scale, dimensions: tuple[Dimension, ...], situations: pd.DataFrame) -> Self:
        """Texts that nobody has rated. They can be predicted, but not scored."""
        responses = pd.DataFrame({"situation": np.zeros(0, int), "rater": np.zeros(0, object)})
        return cls(scale, dimensions, situations, responses, pd.DataFrame(), np.zeros((0, len(dimensions)), np.int8))

    def __repr__(self) -> str:
        sizes = {"situation": len(self.situations), "dimension": len(self.dimensions), "rating": self.counts.sum()}
        return f"<Survey: {', '.join(counted(size, noun) for noun, size in sizes.items())} from {self.scale}>"

    def require_ratings(self) -> None:
        if self.responses.empty:
            raise CogbenchError("Nobody has rated these texts, so there is nothing to score against.")

    @property
    def dimension_names(self) -> list[str]:
        return [dimension.name for dimension in self.dimensions]

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Shape (situations, dimensions, scale points): how many raters chose each point."""
        shape = (len(self.situations), len(self.dimensions), self.scale.size)
        response, dimension = np.nonzero(self.points != MISSING)
        situation = self.responses["situation"].to_numpy()[response]
        slots = np.ravel_multi_index((situation, dimension, self.points[response, dimension]), shape)
        return np.bincount(slots, minlength=np.prod(shape)).reshape(shape)

    @cached_property
    def rated(self) -> NDArray[np.bool_]:
        """Shape (situations, dimensions): the cells that have a rating, which are the ones that are scored."""
        return np.asarray(self.counts.any(axis=2))

    @cached_property
    def asked(self) -> NDArray[np.bool_]:
        """Shape (situations, dimensions): the cells that a model is asked about. Without any ratings, that is all."""
        return self.rated | self.responses.empty

    @cached_property
    def majority(self) -> NDArray[np.int64]:
        """Shape (situations, dimensions): the point that most raters chose, or MISSING where there is a tie."""
        leaders = (self.counts == self.counts.max(axis=2, keepdims=True)).sum(axis=2)
        return np.where(leaders == 1, self.counts.argmax(axis=2), MISSING)

    @cached_property
    def annotators(self) -> dict[str, NDArray[np.int8]]:
        """Where a fixed few did the rating: each one's points, in the shape (situations, dimensions)."""
        raters, situation = self.responses["rater"], self.responses["situation"].to_numpy()
        annotators = {}
        for name in raters.unique() if self.named_raters and raters.nunique() <= MAX_ANNOTATORS else ():
            own = (raters == name).to_numpy()
            annotators[name] = np.full(self.rated.shape, MISSING, dtype=np.int8)
            annotators[name][situation[own]] = self.points[own]
        return annotators

    def responses_to(self, situation: int) -> range:
        return range(*self.responses["situation"].searchsorted([situation, situation + 1]))

    @cached_property
    def text_hashes(self) -> dict[str, str]:
        """By the situation's id."""
        return {str(item_id): text_hash(text) for item_id, text in self.situations["text"].items()}

    @cached_property
    def field_hashes(self) -> dict[str, dict[str, str]]:
        """By the name of each other field that a template can show, and then by the situation's id."""
        fields = self.situations.drop(columns="text").items()
        return {str(name): {str(item_id): text_hash(value) for item_id, value in own.items()} for name, own in fields}

    @cached_property
    def texts_fingerprint(self) -> str:
        return json_hash(sorted(self.situations["text"].items()))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the situations and their ratings, whatever the layout of the files that they came from."""
        described = [list(self.situations.index), list(self.situations["text"]), self.dimension_names]
        return hashlib.sha256(json.dumps(described).encode() + self.counts.astype("<i8").tobytes()).hexdigest()
