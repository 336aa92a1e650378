"""Appraisal labels by rule, from the emotion alone (AutoAppr in Hofmann et al. 2021)."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import pandas as pd
from pydantic import Field, ValidationInfo, field_validator

from cogbench.errors import listing
from cogbench.resources import TASK_CONFIGS
from cogbench.spec.loading import MergedYaml
from cogbench.spec.schema import YamlKeys
from cogbench.survey import MISSING
from cogbench.tables.values import folded

DEFAULT_RULES = TASK_CONFIGS / "enisear" / "rules.yml"


class Comparable(NamedTuple):
    first: pd.DataFrame
    second: pd.DataFrame
    left_out: list[str]
    """Dimensions of the first that the second lacks."""


class Rules(YamlKeys):
    """Labels are frames of 0, 1 and MISSING, with a row per text and a column per dimension."""

    dimensions: list[str] = Field(min_length=1)
    emotions: dict[str, list[Annotated[int, Field(ge=0, le=1)]]] = Field(min_length=1)
    merged: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default={})

    @field_validator("dimensions")
    @classmethod
    def _are_distinct(cls, names: list[str]) -> list[str]:
        if len({*map(folded, names), "item_id", "source_id", "text", "emotion"}) < len(names) + 4:
            raise ValueError("give each its own name, other than item_id, source_id, text and emotion")
        return names

    @field_validator("emotions")
    @classmethod
    def _fill_the_table(cls, emotions: dict[str, list[int]], info: ValidationInfo) -> dict[str, Any]:
        for name, labels in emotions.items():
            if len(labels) != len(dimensions := info.data.get("dimensions", labels)):
                raise ValueError(f"{name} has {len(labels)} labels for {len(dimensions)} dimensions. Give one for each")
        if len(by_folded_name := {folded(name): labels for name, labels in emotions.items()}) < len(emotions):
            raise ValueError("two names differ only in letter case or blanks. Keep one")
        return by_folded_name

    @classmethod
    def read(cls, path: str | Path | None = None) -> Self:
        return MergedYaml.read(Path(path or DEFAULT_RULES)).validated(cls)

    def label(self, emotions: pd.Series) -> pd.DataFrame:
        table = pd.DataFrame.from_dict(self.emotions, orient="index", columns=self.dimensions)
        return table.reindex(emotions, fill_value=MISSING).set_axis(emotions.index)

    def without_rule(self, emotions: pd.Series) -> dict[str, int]:
        counts = emotions[~emotions.isin(self.emotions)].replace("", "(empty)").value_counts()
        return {str(emotion): int(count) for emotion, count in counts.items()}

    def comparable(self, first: pd.DataFrame, second: pd.DataFrame) -> Comparable:
        """Cut both frames to the dimensions that they share. A merged dimension is 1 if any of its parts is 1."""
        first, second = first.rename(columns=folded), second.rename(columns=folded)
        first, second = self._merged_for(first, second), self._merged_for(second, first)
        shared = [name for name in first.columns if name in second]
        return Comparable(first[shared], second[shared], [name for name in first.columns if name not in shared])

    def _merged_for(self, labels: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
        for spelt, spelt_parts in self.merged.items():
            name, parts = folded(spelt), [*map(folded, spelt_parts)]
            if name in other and name not in labels and set(parts) <= set(labels):
                either = labels[parts].min(axis=1).mask((labels[parts] == 1).any(axis=1), 1)
                labels = labels.drop(columns=parts[1:]).rename(columns={parts[0]: name}).assign(**{name: either})
        return labels


def no_rule_note(counts: dict[str, int]) -> str:
    listed = listing((f"{emotion} ({count:,})" for emotion, count in counts.items()), 30)
    return f"Texts whose emotion has no rule: {sum(counts.values()):,}" + (f", namely {listed}." if counts else ".")
