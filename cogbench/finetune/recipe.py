"""The keys of a training recipe, and how one is found and read."""

from collections.abc import Callable, Container
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_serializer, model_validator

from cogbench.errors import CogbenchError, suggestion
from cogbench.spec.keys import is_scalar
from cogbench.spec.loading import MergedYaml
from cogbench.spec.schema import TableSource, Words, YamlKeys

RECIPES = Path(__file__).with_name("recipes")


class Ids(TableSource):
    """A table that lists situations."""

    yaml_key = "data.validation"

    id: str = "item_id"


class Data(YamlKeys):
    task: str
    """A built-in task or a YAML file, whose ratings are learnt."""
    validation: Ids | None = None
    """The situations to select and calibrate on. The default is a seeded `validation_share` of all situations."""
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    holdout: Words = Field(default=[])
    """Tasks whose texts must never be trained or selected on."""


class Vae(YamlKeys):
    latent_size: int = Field(default=64, ge=1)
    regression_weight: float = Field(default=1.0, gt=0)
    """The paper's lambda."""
    draws: int = Field(default=1000, ge=1)


class Member(YamlKeys):
    """One encoder of a recipe, with the keys in which it differs from the others. A name alone will do.

    A key that is not given is the recipe's, so the defaults here are never used.
    """

    name: str
    """A model on the hub, with an optional @REVISION, or a folder."""
    dropped_layers: int | None = Field(default=None, ge=0)
    trained_layers: int | None = Field(default=None, ge=1)
    adapter_rank: int | None = Field(default=None, ge=1)
    epochs: int = Field(default=1, ge=1)
    learning_rate: float = Field(default=1, gt=0)
    head_learning_rate: float | None = Field(default=None, gt=0)

    @property
    def own_keys(self) -> dict[str, Any]:
        return {key: value for key, value in self if key != "name" and key in self.model_fields_set}

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        if isinstance(given, dict) and "name" not in given:
            raise ValueError("it needs a `name`, as in {name: FacebookAI/roberta-base, epochs: 2}")
        return {"name": given} if is_scalar(given) else given

    @model_serializer
    def _as_it_is_typed(self) -> str | dict[str, Any]:
        return {"name": self.name, **self.own_keys} if self.own_keys else self.name


class CommonRecipe(YamlKeys):
    """The keys that an encoder's recipe and a language model's share."""

    include: Words = Field(default=[])
    extends: str | None = None
    """A built-in recipe whose keys this one inherits."""
    description: str = ""
    data: Data
    train_texts: int | None = Field(default=None, ge=1)
    """For a trial or a learning curve: train on only so many situations, drawn at random."""
    validation_texts: int | None = Field(default=None, ge=1)
    """Likewise, validate on only so many."""
    profile: Words = Field(default=[])
    epochs: int = Field(default=4, ge=1)
    batch_size: int = Field(default=32, ge=1)
    """The batch size on each device."""
    learning_rate: float = Field(default=5e-5, gt=0)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    weight_decay: float = Field(default=0.01, ge=0)
    trained_layers: int | None = Field(default=None, ge=1)
    """Train only this many of the top layers, and not the embeddings."""
    select: Literal["mse", "rps"] = "rps"
    """The validation score that picks the epoch."""
    seed: int = Field(default=0, ge=0, lt=2**31)


class Recipe(CommonRecipe):
    """How an encoder is trained."""

    encoder: list[Member] = Field(min_length=1)
    """Several make an ensemble."""
    dropped_layers: int | None = Field(default=None, ge=0)
    """Remove this many of the top layers first. Those of a classifier have forgotten all but its classes."""
    architecture: Literal["one_pass", "per_statement"] = "one_pass"
    pooling: Literal["first", "mean"] = "mean"
    objective: Literal["lsm", "lsm_bimodal", "vae", "proper", "log"] = "proper"
    vae: Vae = Vae()
    auxiliary: str | None = None
    """One of the task's `columns.fields`, such as the writer's emotion, to classify on the side."""
    auxiliary_weight: float = Field(default=0.1, gt=0)
    head_learning_rate: float | None = Field(default=None, gt=0)
    adapter_rank: int | None = Field(default=None, ge=1)
    """Train low-rank adapters (LoRA) of this rank, and leave the encoder's own weights as they are."""
    group_by_length: bool = True
    calibrate: bool = False
    """Fit one temperature on the validation split."""
    max_length: int | None = Field(default=None, ge=16)
    """Tokens in one window of a text. The default is the encoder's limit, up to 512."""

    @field_validator("encoder", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return given if isinstance(given, list) else [given]

    @property
    def members(self) -> list[tuple[str, Self]]:
        """Each encoder's name, and the recipe that it is trained by."""
        return [
            (one.name, self.model_copy(update={"encoder": [one], "seed": self.seed + number, **one.own_keys}))
            for number, one in enumerate(self.encoder)
        ]

    def with_names(self, rename: Callable[[str, Self], str]) -> Self:
        """`rename` takes each of the `members`, and gives its encoder's new name."""
        encoders = [own.encoder[0].model_copy(update={"name": rename(name, own)}) for name, own in self.members]
        return self.model_copy(update={"encoder": encoders})


class LoraRecipe(CommonRecipe):
    """How a low-rank adapter for a causal language model is trained."""

    language_model: str = Field(min_length=1)
    """A model on the hub, with an optional @REVISION, or a folder."""
    objective: Literal["proper", "log"] = "proper"
    adapter_rank: int = Field(default=16, ge=1)
    dtype: Literal["bfloat16", "float32"] | None = None
    """Of the frozen weights and the arithmetic. The default is bfloat16 where the device has it."""
    gradient_checkpointing: bool = False
    """Compute each layer again for its gradients, which takes more time and far less memory."""
    tokens_per_pass: int = Field(default=2560, ge=1)
    """A batch is read in passes of about so many tokens. This changes only the memory and the time."""


def builtin_recipes(folder: Path = RECIPES) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_recipe(name_or_path: str, overrides: dict[str, Any] | None, folder: Path) -> MergedYaml:
    """Read a built-in recipe or a file. `overrides` replace top-level keys, with paths as the user typed them."""
    builtins = builtin_recipes(folder)
    path = Path(name_or_path)
    if not path.is_file():
        if (name := name_or_path.removesuffix(".yaml")) not in builtins:
            raise CogbenchError(f"There is no recipe {name_or_path!r}. {suggestion(name, builtins)}")
        path = builtins[name]
    config = MergedYaml.read(path, builtins)
    config.values |= overrides or {}
    config.origins |= dict.fromkeys(overrides or {}, Path("--set"))
    return config


def load_recipe(
    name_or_path: str, overrides: dict[str, Any] | None = None, task: str | None = None
) -> Recipe | LoraRecipe:
    """Read and check a recipe.

    If `task` is given, it replaces the recipe's task. The validation split and the auxiliary field belong to the old
    task, so they are dropped. The holdout stays.
    """
    config = read_recipe(name_or_path, overrides, RECIPES)
    if "language_model" not in config.values:
        if overrides and "encoder" in config.values and "encoder" not in overrides:
            config.values["encoder"] = _without_keys(config.values["encoder"], overrides)
        recipe = config.validated(Recipe).with_names(lambda name, _: config.anchored("encoder", name))
        changes = {
            "data": _anchored_data(recipe.data, config, task),
            "auxiliary": recipe.auxiliary if not task or "auxiliary" in (overrides or {}) else None,
        }
        return recipe.model_copy(update=changes)
    if "encoder" in config.values:
        raise CogbenchError(
            f"{name_or_path} has both an `encoder` and a `language_model`. For an encoder, start from a recipe such as "
            "one_pass, and for a language model from lora_135m or lora_7b."
        )
    lora = config.validated(LoraRecipe)
    model = config.anchored("language_model", lora.language_model)
    return lora.model_copy(update={"data": _anchored_data(lora.data, config, task), "language_model": model})


def _without_keys(members: Any, keys: Container[str]) -> Any:
    """What is set on the command line holds for every member."""
    if isinstance(members, list):
        return [_without_keys(one, keys) for one in members]
    return {key: value for key, value in members.items() if key not in keys} if isinstance(members, dict) else members


def _anchored_data(data: Data, config: MergedYaml, task: str | None) -> Data:
    """Tie relative paths to the file that names them."""
    anchored, validation = partial(config.anchored, "data"), data.validation
    if validation and validation.file and not validation.url:
        validation = validation.model_copy(update={"file": Path(anchored(str(validation.file)))})
    own = {"task": task, "validation": None} if task else {"task": anchored(data.task), "validation": validation}
    return data.model_copy(update={"holdout": [*map(anchored, data.holdout)], **own})
