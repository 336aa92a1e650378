"""The Survey: situations, dimensions with their options, and what each rater answered."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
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

    @classmethod
    def holding(cls, scales: Iterable["Scale"]) -> "Scale":
        """The scale of arrays that hold all these: their common one, or else one with as many points as the longest."""
        distinct = set(scales)
        return distinct.pop() if len(distinct) == 1 else cls(1, max(scale.size for scale in distinct))


@dataclass(frozen=True)
class Answers:
    """What a model may answer: one of the `words` if there are any, and otherwise a rating on the scale.

    Attributes:
        words: by point.
        order: the points as the prompt shows and numbers them. Empty if that is the task's own order.
    """

    scale: Scale
    words: tuple[str, ...] = ()
    ordered: bool = True
    order: tuple[int, ...] = ()

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """By point: how the model gives that answer. On a reversed scale from 1 to 5, the first is "5"."""
        return self.words or tuple(str(self.scale.low + place) for place in self.places)

    @cached_property
    def places(self) -> list[int]:
        """By point: where the prompt shows it, counted from 0."""
        return [self.order.index(point) if self.order else point for point in range(self.scale.size)]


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
        ordered: whether the options run from less to more. Unordered ones are numbered from 1, and have no anchors.
        slider: the range that raters could answer in, if the options are bins of it. Bins are numbered from 1.
    """

    name: str
    statement: str
    low: str
    high: str
    middle: str | None = None
    # Training knows its data by the repr of the dimensions, and learns nothing from these three.
    options: tuple[Option, ...] = field(default=(), repr=False)
    ordered: bool = field(default=True, repr=False)
    slider: Scale | None = field(default=None, repr=False)

    @property
    def scale(self) -> Scale | None:
        """None where the options are not known, as in files from release 0.2.0."""
        return Scale(self.options[0].value, self.options[-1].value) if self.options else None


def text_hash(text: str) -> str:
    """Tells two texts apart without giving them away. Stored files hold it, so it must never change."""
    return hashlib.sha256(" ".join(unicodedata.normalize("NFC", text).split()).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A rating study. A *cell* is one situation on one dimension; a *response* is one rater's pass over a situation.

    Attributes:
        scale: that of all dimensions. If they differ, it only says how wide the arrays are: see `scales` and `parts`.
        situations: a row per situation, indexed by id, with its `text` and any other fields for templates.
        responses: a row per response, sorted by situation: `situation` (its position) and `rater` (an id).
        profiles: a row per response, a column per thing known of its rater, and "" where it is unknown.
        points: shape (responses, dimensions); each rating's point on its dimension's scale, or MISSING.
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
        on = f"from {self.scale}" if self.is_one_scale else f"on {counted(len(self.part_dimensions), 'set')} of options"
        return f"<Survey: {', '.join(counted(size, noun) for noun, size in sizes.items())} {on}>"

    def require_ratings(self) -> None:
        if self.responses.empty:
            raise CogbenchError("Nobody has rated these texts, so there is nothing to score against.")

    def require_histories(self, needed_by: str) -> None:
        if not self.named_raters:
            raise CogbenchError(
                f"{needed_by} needs to know who gave each rating, and the task names no raters (`columns.rater`)."
            )
        if self.responses["rater"].is_unique:
            raise CogbenchError(f"{needed_by} needs raters who rated several situations, and each rated only one.")

    @property
    def dimension_names(self) -> list[str]:
        return [dimension.name for dimension in self.dimensions]

    @property
    def scales(self) -> list[Scale]:
        """Each dimension's own."""
        return [dimension.scale or self.scale for dimension in self.dimensions]

    @cached_property
    def offered(self) -> NDArray[np.bool_]:
        """Shape (dimensions, scale points): the points that each dimension has. Arrays hold 0 at the others."""
        return np.arange(self.scale.size) < np.array([scale.size for scale in self.scales])[:, None]

    @property
    def is_ordered(self) -> bool:
        return all(dimension.ordered for dimension in self.dimensions)

    @property
    def worst_score(self) -> int:
        """The largest proper score. Dividing by it keeps a long scale from outweighing a short one."""
        return self.scale.size - 1 if self.is_ordered else 1

    @property
    def is_one_scale(self) -> bool:
        return self.is_ordered and len(self.part_dimensions) == 1

    @cached_property
    def part_dimensions(self) -> dict[str, list[int]]:
        """The positions of the dimensions that share each scale, or each list of unordered options, by its name.

        A scale is named like 1to7, a slider like 0to100_5bins, and unordered options after their first dimension.
        """
        groups: dict[object, tuple[str, list[int]]] = {}
        for position, (one, scale) in enumerate(zip(self.dimensions, self.scales, strict=True)):
            ends = one.slider or scale
            name = f"{ends.low}to{ends.high}" + f"_{scale.size}bins" * bool(one.slider)
            key, name = (name, name) if one.ordered else (one.options, re.sub(r"\W", "_", one.name))
            groups.setdefault(key, (name, []))[1].append(position)
        names = [name for name, _ in groups.values()]
        return {f"{name}_{own[0] + 1}" if names.count(name) > 1 else name: own for name, own in groups.values()}

    @property
    def parts(self) -> dict[str, Self]:
        """The survey, split by `part_dimensions`. Each part has one set of options, and all the responses."""
        return self._parts if len(self.part_dimensions) > 1 else dict.fromkeys(self.part_dimensions, self)

    @cached_property
    def _parts(self) -> dict[str, Self]:
        return {name: self.only(positions) for name, positions in self.part_dimensions.items()}

    def only(self, positions: list[int]) -> Self:
        """As if only the dimensions at these positions had been asked."""
        if positions == list(range(len(self.dimensions))):
            return self
        scale = Scale.holding(map(self.scales.__getitem__, positions))
        dimensions = tuple(self.dimensions[position] for position in positions)
        return replace(self, scale=scale, dimensions=dimensions, points=self.points[:, positions])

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
