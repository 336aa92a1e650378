"""The keys of a cross-validation recipe."""

from pathlib import Path
from typing import Any

from pydantic import Field

from cogbench.annotation.emotions import Corpus
from cogbench.finetune.recipe import Data, Recipe, read_recipe
from cogbench.spec.schema import Words, YamlKeys

RECIPES = Path(__file__).with_name("recipes")
RULES = "rules"


class Labels(YamlKeys):
    task: str
    """A yes/no task with the corpus's ids."""
    rater: str | None = None
    """The annotator whose labels are used. The default is the majority's labels."""


class Training(YamlKeys):
    """How each fold is trained. The encoder, the epochs and the batch size are the paper's, and the rest is ours."""

    encoder: str = "FacebookAI/roberta-base"
    epochs: int = Field(default=5, ge=1)
    batch_size: int = Field(default=5, ge=1)
    learning_rate: float = Field(default=2e-5, gt=0)
    head_learning_rate: float = Field(default=1e-3, gt=0)
    trained_layers: int | None = Field(default=None, ge=1)
    max_length: int | None = Field(default=None, ge=16)
    seed: int = Field(default=0, ge=0, lt=2**30)


class CrossvalRecipe(Training):
    include: Words = Field(default=[])
    extends: str | None = None
    description: str = ""
    corpus: Corpus
    rules: str | None = None
    """A file to use instead of the paper's rules."""
    labels: dict[str, Labels] = Field(default={})
    """Sources of labels, by name. Every one is tested on, and so is `rules`."""
    train_on: str = RULES
    emotion: bool = False
    """Also predict the emotion: from the text, through the appraisals, and by their oracle ensemble."""
    folds: int = Field(default=10, ge=2)
    repeats: int = Field(default=3, ge=1)

    @property
    def training(self) -> dict[str, Any]:
        return self.model_dump(include=set(Training.model_fields))

    def for_one_fold(self) -> Recipe:
        return Recipe(data=Data(task=self.train_on), objective="log", **self.training)


def load_crossval_recipe(name_or_path: str, overrides: dict[str, Any] | None = None) -> CrossvalRecipe:
    config = read_recipe(name_or_path, overrides, RECIPES)
    recipe = config.validated(CrossvalRecipe)
    corpus = recipe.corpus
    corpus = corpus.model_copy(
        update={
            "name": corpus.name
            and (config.anchored("corpus", corpus.name) if Path(corpus.name).suffix else corpus.name),
            "file": corpus.file and Path(config.anchored("corpus", str(corpus.file.expanduser()))),
        }
    )
    labels = {
        name: source.model_copy(update={"task": config.anchored("labels", source.task)})
        for name, source in recipe.labels.items()
    }
    rules = recipe.rules and config.anchored("rules", recipe.rules)
    encoder = config.anchored("encoder", recipe.encoder)
    return recipe.model_copy(update={"corpus": corpus, "labels": labels, "rules": rules, "encoder": encoder})
