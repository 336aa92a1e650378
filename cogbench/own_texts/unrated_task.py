"""The task that asks about a user's texts: another task's questions, or those that an encoder has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import pandas as pd

from cogbench.corpora.unrated import unrated_survey
from cogbench.corpora.wording import read_dimensions
from cogbench.errors import CogbenchError, suggestion
from cogbench.own_texts.inputs import Needs
from cogbench.prompting.profiles import columns_used
from cogbench.prompting.questionnaire import Questionnaire
from cogbench.spec.schema import Columns, DimensionSpec, ScaleSpec
from cogbench.survey import Dimension, Scale
from cogbench.tables.values import folded
from cogbench.task import Task, load_task

if TYPE_CHECKING:
    from cogbench.finetune.checkpoint import CheckpointInfo

DEFAULT_TASK = "cogapp_envent"


@dataclass(frozen=True)
class Asking:
    """A task without its situations, whose corpus is read only for examples. `picked` names what is asked."""

    task: Task
    dimensions: tuple[Dimension, ...]
    picked: tuple[str, ...]

    @classmethod
    def of_task(cls, task: Task) -> Self:
        if task.spec.history:
            raise CogbenchError(
                f"{task.name} shows each rater's `history`, and texts to rate have no raters. Choose another task, "
                "or run this one with lm_eval."
            )
        return cls(task, read_dimensions(task.spec, offline=False), tuple(task.spec.dimensions))

    @classmethod
    def of_encoder(cls, config: "CheckpointInfo") -> Self:
        # Release 0.2.0 stored only the statements, and one scale for them all.
        learnt = {dimension.name: dimension for dimension in config.dimensions if dimension.options}
        specs = {name: _spec_of(words, learnt.get(name), config.scale) for name, words in config.statements.items()}
        columns = Columns(id="id", text="text", profile={name: name for name in config.profile_columns})
        default = load_task(DEFAULT_TASK)
        keys = {"task": "texts", "columns": columns, "dimensions": specs, "profile": config.recipe.profile}
        asking = cls.of_task(Task(default.spec.model_copy(update=keys), default.path))
        return replace(asking, dimensions=tuple(learnt.get(one.name, one) for one in asking.dimensions))

    def only(self, names: Sequence[str]) -> Self:
        known = {folded(name): name for name in self.picked}
        for name in names:
            if folded(name) not in known:
                raise CogbenchError(f"There is no dimension {name!r} to ask about. {suggestion(name, self.picked)}")
        if not names:
            raise CogbenchError("`dimensions` is empty. Name one or more, or leave it out.")
        return replace(self, picked=tuple(dict.fromkeys(known[folded(name)] for name in names)))

    def needs(self, text_column: str, id_column: str | None) -> Needs:
        spec = self.task.spec
        profile = spec.columns.profile if spec.profile else {}
        return Needs(text_column, id_column, spec.columns.fields | profile, columns_used(spec.profile, [*profile]))

    def about(self, texts: pd.DataFrame, source: str, *, has_prompts: bool) -> Task:
        spec, by_name = self.task.spec, {dimension.name: dimension for dimension in self.dimensions}
        picked = spec.model_copy(update={"dimensions": {name: spec.dimensions[name] for name in self.picked}})
        task = Task(picked, self.task.path)
        task.survey = unrated_survey(spec, tuple(by_name[name] for name in self.picked), texts, source)
        scale = unrated_survey(spec, self.dimensions, texts[:1], source).scale
        whole = replace(task.survey, scale=scale, dimensions=self.dimensions)
        try:
            questionnaire = Questionnaire(spec, whole, self.task.example_chooser())
            task.questionnaire = questionnaire.narrowed(task.survey, has_prompts=has_prompts)
        except CogbenchError as error:
            # A field is needed only if the template shows it.
            for name in spec.columns.fields:
                if name not in texts and repr(name) in str(error):
                    raise CogbenchError(f"{source} has no column {name!r}, which {spec.task} shows. Add it.") from None
            raise
        return task


def _spec_of(statement: str, learnt: Dimension | None, common_scale: Scale) -> DimensionSpec:
    if learnt and not learnt.ordered:
        return DimensionSpec(statement=statement, choices={str(one.label): str(one.label) for one in learnt.options})
    scale = (learnt and learnt.scale) or common_scale
    return DimensionSpec(statement=statement, scale=ScaleSpec(min=scale.low, max=scale.high))
