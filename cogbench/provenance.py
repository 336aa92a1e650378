"""The record of how a run was made.

Only known fields with known shapes are published. Anything else that a stored run holds could be an API key, an e-mail
address or a local path, so it is left out.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    PlainSerializer,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from cogbench.files import json_hash
from cogbench.secrets import NOT_RECORDED, allowed

_PATH = re.compile(r"[/\\~]|\.\.?/|[A-Za-z]:/|file:|[\w .:-]+\\|.*\.(gguf|safetensors)$|.*/checkpoint-\d+/?$")
_EMAIL_OR_URL = re.compile(r"\w@[\w-]+\.[A-Za-z]|\w://")
_LIKE_A_KEY = re.compile(r"[A-Za-z\d]{20}")
_PACKAGE_AND_VERSION = re.compile(r"[a-z][a-z\d_-]{0,23}==\d+\.[\w.+!-]{1,60}")
# A record with a `dtype` is known to have loaded its own weights. These back ends have written records without one.
_LOAD_THEIR_OWN_WEIGHTS = ("HFLM", "VLLM", "EncoderLM")
# These model arguments say again what `model`, `revision` and `adapter` say, but with the whole path.
NAMING_ARGUMENTS = {"pretrained", "model", "revision", "peft", "delta", "lora_local_path"}


def last_part(name: str) -> str:
    return name if re.search("[<>]", name) and not _PATH.match(name) else PureWindowsPath(name).name


def is_private(text: str) -> bool:
    """Whether a word of `text` is a local path, an e-mail address or a URL, which can hold a key."""
    return any(_PATH.match(word) or _EMAIL_OR_URL.search(word) for word in text.split() if len(word) > 1)


def _public_name(name: str) -> str:
    name = last_part(name) if _PATH.match(name) else name
    return NOT_RECORDED if _EMAIL_OR_URL.search(name) else name


def _public_values(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {NOT_RECORDED if _LIKE_A_KEY.search(k) else k: _public_values(item, k) for k, item in value.items()}
    if isinstance(value, list):
        return [_public_values(item, key) for item in value]
    return _public_name(value) if isinstance(value, str) and key != "base_url" else value


def _package_versions(versions: dict[str, Any]) -> dict[str, str]:
    return {name: version for name, version in versions.items() if _PACKAGE_AND_VERSION.fullmatch(f"{name}=={version}")}


Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.+-]{1,64}$")]
Phrase = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_ .,:;'()+-]{1,300}$")]
Name = Annotated[str, AfterValidator(_public_name)]
FileName = Annotated[str, AfterValidator(last_part), AfterValidator(_public_name)]
Parameters = Annotated[dict[str, Any], AfterValidator(allowed), AfterValidator(_public_values)]
Largest = Annotated[float | Annotated[list[float], AfterValidator(max)], PlainSerializer(float)]
Versions = Annotated[dict[str, Any], AfterValidator(_package_versions)]
MemberKey = Literal[
    "name", "dropped_layers", "trained_layers", "adapter_rank", "epochs", "learning_rate", "head_learning_rate"
]


class _AllowList(BaseModel):
    """Drops unknown keys, and values that do not have their field's shape."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _without_other_shapes(cls, value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            return None


class FittedOn(_AllowList):
    """The run and the ratings that a calibrator has learnt from."""

    task: Name | None = None
    model: FileName | None = None
    data_sha256: Word | None = None


class Calibration(_AllowList):
    """A calibrator. `sha256` is the hash of its weights. With `history`, it knew each rater's other answers."""

    fitted_on: FittedOn | None = None
    history: bool | None = None
    penalties: list[float] | None = None
    sha256: Word | None = None


class ShownExamples(_AllowList):
    """The examples in each prompt. Their `source` is a training task, the task's other situations, or the rater."""

    count: int | None = None
    source: Literal["training", "task", "rater"] | None = None
    choice: Word | None = None
    seed: int | None = None


class ValidationIds(_AllowList):
    """The table that listed an encoder's validation situations."""

    file: FileName | None = None
    sha256: Word | None = None


class RecipeData(_AllowList):
    """A recipe's `data`."""

    task: FileName | None = None
    validation: ValidationIds | None = None
    validation_share: float | None = None
    holdout: list[FileName] | None = None


class TrainedRecipe(_AllowList):
    """The recipe that an encoder or an adapter was trained by."""

    data: RecipeData | None = None
    train_texts: int | None = None
    validation_texts: int | None = None
    encoder: list[Name | dict[MemberKey, Name | int | float | None]] | None = None
    dropped_layers: int | None = None
    language_model: Name | None = None
    dtype: Word | None = None
    gradient_checkpointing: bool | None = None
    tokens_per_pass: int | None = None
    architecture: Word | None = None
    pooling: Word | None = None
    objective: Word | None = None
    vae: dict[Literal["latent_size", "regression_weight", "draws"], int | float] | None = None
    profile: list[Word] | None = None
    auxiliary: Word | None = None
    auxiliary_weight: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    head_learning_rate: float | None = None
    warmup: float | None = None
    weight_decay: float | None = None
    trained_layers: int | None = None
    adapter_rank: int | None = None
    group_by_length: bool | None = None
    select: Word | None = None
    calibrate: bool | None = None
    max_length: int | None = None
    seed: int | None = None

    @property
    def encoder_names(self) -> list[str]:
        return [one if isinstance(one, str) else str(one.get("name", NOT_RECORDED)) for one in self.encoder or []]


class TrainingData(_AllowList):
    """The task whose ratings a model has learnt, and the size of each split."""

    task: Name | None = None
    sha256: Word | None = None
    train: int | None = None
    validation: int | None = None
    held_out: int | None = None


class TrainedModel(_AllowList):
    """An encoder or an adapter from `cogbench train`, with its validation scores and any fitted temperature."""

    recipe: TrainedRecipe | None = None
    temperature: float | None = None
    validation: dict[Literal["rps", "mse"], float] | None = None
    data: TrainingData | None = None


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """What a back end says of its model. It is the key of the model's stored answers, and part of a run's provenance.

    It holds whole names and paths. They are checked and cut when they are read as a `Provenance`.
    """

    backend: Word | None = None
    """The name of lm-eval's class."""
    model: Name | None = None
    """The model's name on a hub or a server, or the last part of its path."""
    revision: Word | None = None
    """The model's commit on the hub."""
    adapter: Name | None = None
    """The adapter's name on the hub, or the last part of its path."""
    adapter_revision: Word | None = None
    """The adapter's commit on the hub."""
    local: bool | None = None
    """Whether the weights came from a folder or from memory, also behind a server."""
    model_sha256: Word | None = None
    """A hash of all that identifies the model, including what may not be shown."""
    dtype: Word | None = None
    """The precision of the weights."""
    head_dtype: Word | None = None
    """The precision of the output layer."""
    quantization: Phrase | Parameters | None = None
    """How the weights were quantized."""
    device: Phrase | None = None
    """The kind of device, such as cuda."""
    model_args: Parameters | None = None
    """The user's --model_args that can change answers."""
    versions: Versions | None = None
    """The version of each package."""


class Provenance(_AllowList, ModelRecord):
    """The model's record, and how the model was asked. A field is None if it does not apply or was not recorded.

    A task's description is left out, because it is free text.
    """

    task: Name | None = None
    """The task's name."""
    task_version: int | float | None = None
    """The task's version, which rises with any change that moves its scores."""
    method: Word | None = None
    """The task's method, or encoder, baseline or cross-validation."""
    baseline: Word | None = None
    """uniform, majority or prior."""
    option_order: Literal["reversed", "by-dimension"] | None = None
    """How the prompts showed the options, if not in the task's own order. The values are in that order even so."""

    paths_sha256: Word | None = None
    """A hash of the model's and the adapter's whole names, where one was cut. It tells two folders apart."""
    trained_on: Literal["no-ratings", "other-texts"] | None = None
    """Which ratings the model has learnt from, as its publisher declared."""
    training_data: Name | None = None
    """The publisher's description of those ratings."""

    temperature: float | None = None
    """The temperature of the samples, or the one that is applied to the probabilities."""
    samples: int | None = None
    """Replies for each prompt."""
    seed: int | None = None
    """The seed of the samples, or of a cross-validation."""
    max_gen_toks: int | None = None
    """The longest reply, in tokens."""
    top_k: int | None = None
    """Only this many of the likeliest tokens were sampled from."""
    top_p: float | None = None
    """Only the likeliest tokens with this much mass were sampled from."""
    repetition_penalty: float | None = None
    """The penalty on repeated tokens. 1 is none."""
    prefill: bool | None = None
    """Whether each reply was started for the model."""
    constrained: bool | None = None
    """Whether a grammar held the replies to the format."""
    extra_body: Parameters | None = None
    """The user's own parameters for each request to a server."""
    sent: Parameters | None = None
    """The sampling parameters that were sent to a server."""
    refused: list[Word] | None = None
    """The parameters that the server refused."""
    unverified: list[Word] | None = None
    """The parameters that the server may have ignored."""
    top_logprobs: int | None = None
    """The server showed only this many of the likeliest tokens, and a rating outside them got no probability."""
    unseen_mass: Largest | None = None
    """The most probability that the ratings outside those tokens can have had, in any cell."""
    unfinished_traces: float | None = None
    """The share of the traces of reasoning that did not come to a rating by themselves, as when they were cut short."""
    counted_traces: float | None = None
    """The share of them whose final answer was counted, because the ratings' probabilities could not be read."""
    engine: Phrase | None = None
    """What computed the answers, such as the prefix tree."""
    served_model: FileName | None = None
    """The name of the model in the server's responses."""
    cached_share: float | None = None
    """The share of the prompts' tokens that came from vLLM's cache."""
    layout: Phrase | None = None
    """How the messages became the model's input."""
    chat_template_sha256: Word | None = None
    """A hash of the chat template."""
    chat_template_args: Parameters | None = None
    """The variables that the chat template was given."""
    thinking: bool | None = None
    """Whether the model reasoned before it answered."""

    texts_in_windows: int | None = None
    """How many texts were too long for an encoder, and were read in windows."""
    texts_seen_in_training: int | None = None
    """How many of the task's texts the system was trained on."""
    checkpoint: TrainedModel | None = None
    """How an encoder or an adapter was trained."""
    examples: ShownExamples | None = None
    """The rated examples that the prompts showed."""
    calibration: Calibration | None = None
    """The calibrator that was applied."""

    data_sha256: Word | None = None
    """A hash of the task's texts and ratings."""
    texts_sha256: Word | None = None
    """A hash of the task's texts."""
    prompts_sha256: Word | None = None
    """A hash of all the prompts."""

    train_on: Name | None = None
    """Cross-validation: the labels that were learnt."""
    folds: int | None = None
    """Cross-validation: the number of folds."""
    data: Word | None = None
    """Cross-validation: a hash of the texts and labels."""
    points: list[Name] | None = None
    """Cross-validation: the emotions, in the order of the columns."""
    encoder: Name | None = None
    """Cross-validation: the encoder that was trained."""
    epochs: int | None = None
    """Cross-validation: passes over the training folds."""
    batch_size: int | None = None
    """Cross-validation: texts in a training step."""
    learning_rate: float | None = None
    """Cross-validation: the encoder's learning rate."""
    head_learning_rate: float | None = None
    """Cross-validation: the output layer's learning rate."""
    trained_layers: int | None = None
    """Cross-validation: how many of the top layers were trained."""
    max_length: int | None = None
    """Cross-validation: tokens in one window of a text."""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _from_a_run(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Derive the public fields from what a run has stored. Doing this again changes nothing."""
        record = stored | _cut_names(stored)
        if isinstance(template := stored.get("chat_template"), str):
            record["chat_template_sha256"] = hashlib.sha256(template.encode()).hexdigest()
        if isinstance(arguments := stored.get("model_args"), dict):
            record["model_args"] = {name: arguments[name] for name in arguments if name not in NAMING_ARGUMENTS}
        # Release 0.2.0 kept this only in the engine's name.
        if refused := re.findall(r"which refuses: ([\w, ]+)", str(stored.get("engine"))):
            record["refused"] = stored.get("refused") or refused[-1].split(", ")
        return record


def _cut_names(stored: dict[str, Any]) -> dict[str, Any]:
    """Cut each folder to its last part. "runs/best" looks like a name on the hub, but only those have a revision."""
    whole = {key: stored[key] for key in ("model", "adapter") if isinstance(stored.get(key), str)}
    local = stored.get("local")
    if _PATH.match(whole.get("model", "")):
        local = True
    elif local is None and (stored.get("backend") in _LOAD_THEIR_OWN_WEIGHTS or stored.get("dtype")):
        local = not stored.get("revision")
    is_folder = {"model": local, "adapter": not stored.get("adapter_revision")}
    cut = {key: _public_name(name) for key, name in whole.items()}
    cut = {key: last_part(name) if is_folder[key] else name for key, name in cut.items()}
    return cut | {"local": local} | ({} if cut == whole else {"paths_sha256": json_hash(whole)})
