"""An encoder with a head, and the batches that it reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, load_model, save_file, save_model
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from cogbench.engines.out_of_memory import ShrinkingPasses
from cogbench.errors import CogbenchError, listing
from cogbench.finetune import adapter
from cogbench.finetune.objectives import build_head
from cogbench.finetune.pretrained import layers_of, load_pretrained
from cogbench.finetune.recipe import Recipe
from cogbench.internals.transformers import skip_distant_positions
from cogbench.survey import Dimension, Survey

_LONGEST_WINDOW = 512
_WHOLE_FILE, _ADAPTER_FILE = "model.safetensors", "adapter.safetensors"


@dataclass(frozen=True)
class Shape:
    """What a network predicts. `categories` counts the values of the auxiliary field, and is 0 without one."""

    statements: tuple[str, ...]
    points: int
    categories: int
    dimensions: tuple[Dimension, ...] = ()
    """Where their options are not known, each has all the `points`, in order."""

    @classmethod
    def of(cls, survey: Survey, categories: int = 0) -> Self:
        return cls(tuple(one.statement for one in survey.dimensions), survey.scale.size, categories, survey.dimensions)

    @property
    def options(self) -> tuple[Tensor, Tensor]:
        """Each of shape (dimensions, 1): how many options each dimension has, and whether they have an order."""
        sizes = [len(one.options) or self.points for one in self.dimensions] or [self.points] * len(self.statements)
        ordered = [one.ordered for one in self.dimensions] or [True] * len(sizes)
        return torch.tensor(sizes)[:, None], torch.tensor(ordered)[:, None]


@dataclass(frozen=True)
class Window:
    """One input of the encoder: a stretch of the text with the index `source`, to be rated on `dimensions`."""

    source: int
    dimensions: slice
    inputs: dict[str, list[int]]
    profile: dict[str, list[int]] | None


@contextmanager
def saving_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch, safetensors and tokenizers each report a full disk with a class of their own.
        raise CogbenchError(
            f"Cannot write to {folder} ({error}). Make room there, and the same command goes on with the run."
        ) from None


class Network(ShrinkingPasses, nn.Module):
    def __init__(self, encoder: Any, tokenizer: Any, recipe: Recipe, shape: Shape) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self.recipe, self.shape = encoder, tokenizer, recipe, shape
        # Positions are absolute, and the "first" token must be the text's.
        tokenizer.padding_side = "right"
        if getattr(encoder, "pooler", None) is not None:
            encoder.pooler = None  # Unused weights would stall distributed training.
        skip_distant_positions(encoder)
        width = encoder.config.hidden_size * (2 if recipe.profile else 1)
        outputs = len(shape.statements) if recipe.architecture == "one_pass" else 1
        self.head = build_head(recipe, width, *(one[:outputs] for one in shape.options))
        self.auxiliary = nn.Linear(width, shape.categories) if shape.categories else None
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise CogbenchError(f"{tokenizer.name_or_path} has no tokenizer files, so every word would be unknown.")
        # RoBERTa's first two positions are reserved.
        reserved = 2 * hasattr(getattr(encoder, "embeddings", None), "padding_idx")
        positions = getattr(encoder.config, "max_position_embeddings", _LONGEST_WINDOW) - reserved
        limit = min(tokenizer.model_max_length, positions)
        if (recipe.max_length or 0) > limit:
            raise CogbenchError(f"`max_length` is {recipe.max_length}, and the encoder reads at most {limit} tokens.")
        self.window_length = recipe.max_length or min(limit, _LONGEST_WINDOW)

    @classmethod
    def pretrained(cls, name: str, recipe: Recipe, shape: Shape) -> Self:
        return cls(*load_pretrained(name, recipe.dropped_layers), recipe, shape)

    @classmethod
    def load(cls, folder: Path, base: str, recipe: Recipe, shape: Shape) -> Self:
        """`base` names the encoder that was trained, which is needed only if the folder holds an adapter."""
        if recipe.adapter_rank and not (folder / "config.json").exists():
            trained, network = load_file(folder / _ADAPTER_FILE), cls.pretrained(base, recipe, shape)
            if lacking := {name for name in network.state_dict() if not name.startswith("encoder.")} - trained.keys():
                raise ValueError(f"it lacks {listing(sorted(lacking))}")
            adapter.merge(network, trained)
            return network.eval()
        encoder = AutoModel.from_config(AutoConfig.from_pretrained(folder), dtype=torch.float32)
        network = cls(encoder, AutoTokenizer.from_pretrained(folder), recipe, shape)
        load_model(network, folder / _WHOLE_FILE)
        return network.eval()

    def save(self, folder: Path, base: str) -> None:
        """Adapters are merged first. They are stored alone if `base` is on the hub, since a folder may move."""
        if self.recipe.adapter_rank:
            trained = adapter.remove_adapters(self)
            adapter.merge(self, trained)
        with saving_to(folder):
            if self.recipe.adapter_rank and not Path(base).exists():
                folder.mkdir(exist_ok=True)
                save_file(trained, folder / _ADAPTER_FILE)
            else:
                for weight in self.parameters():  # safetensors refuses weights that were cut from one tensor.
                    weight.data = weight.data.clone()
                self.encoder.config.save_pretrained(folder)
                self.tokenizer.save_pretrained(folder)
                save_model(self, str(folder / _WHOLE_FILE))

    def choose_trained_weights(self) -> None:
        """Freeze all of the encoder but what the recipe trains: its top layers, or adapters on them."""
        layers, rank = self.recipe.trained_layers, self.recipe.adapter_rank
        if not layers and not rank:
            return
        stack = layers_of(self.encoder)
        top = stack[-(layers or len(stack)) :]
        if rank:
            adapter.add_adapters(self.encoder, top, rank)
            return
        # Weights that all layers share, such as DeBERTa's positions, would draw gradients through the frozen ones.
        frozen = self.encoder if len(top) < len(stack) else getattr(self.encoder, "embeddings", nn.Identity())
        frozen.requires_grad_(False)
        top.requires_grad_(True)

    def windows(self, texts: Sequence[str], profiles: Sequence[str]) -> list[Window]:
        """A text that is too long for one window gets several, which overlap by a quarter."""
        statements = self.shape.statements
        if self.recipe.architecture == "one_pass":
            pairs, parts = [list(texts)], [slice(None)]
        else:
            pairs = [[text for text in texts for _ in statements], list(statements) * len(texts)]
            parts = [slice(i, i + 1) for i in range(len(statements))]
            if max(map(len, self.tokenizer(list(statements))["input_ids"])) > self.window_length // 2:
                raise CogbenchError("A statement leaves too little room for the text. Raise `max_length`.")
        encoded = self.tokenizer(
            *pairs,
            truncation="only_first",
            max_length=self.window_length,
            stride=self.window_length // 4,
            return_overflowing_tokens=True,
        )
        origins = encoded.pop("overflow_to_sample_mapping")
        described = {profile: self._profile_inputs(profile) for profile in set(profiles)}
        windows = []
        for row, origin in enumerate(origins):
            source, part = divmod(origin, len(parts))
            inputs = {key: values[row] for key, values in encoded.items()}
            windows.append(Window(source, parts[part], inputs, described[profiles[source]]))
        return windows

    def passes(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        """Group windows of similar length within a budget of tokens, so that one long text does not pad the others."""
        budget = (1024 if self.encoder.device.type == "cpu" else 8192) >> self.halvings
        windows, start = sorted(windows, key=lambda window: -len(window.inputs["input_ids"])), 0
        profile_length = max(len(window.profile["input_ids"]) if window.profile else 0 for window in windows)
        while start < len(windows):
            size = max(1, budget // (len(windows[start].inputs["input_ids"]) + profile_length))
            yield windows[start : start + size]
            start += size

    def batch(self, windows: Sequence[Window]) -> dict[str, Any]:
        def padded(inputs: list[Any]) -> dict[str, Tensor]:
            return dict(self.tokenizer.pad(inputs, return_tensors="pt", verbose=False))

        profile = {"profile": padded([window.profile for window in windows])} if self.recipe.profile else {}
        return {"text": padded([window.inputs for window in windows]), **profile}

    def forward(
        self,
        text: dict[str, Tensor],
        profile: dict[str, Tensor] | None = None,
        counts: Tensor | None = None,
        category: Tensor | None = None,
        share: Tensor | float = 1.0,
    ) -> dict[str, Tensor]:
        """Return the probabilities or, if `counts` are given, the loss times this pass's `share` of its batch."""
        encoding = torch.cat([self._encode(inputs) for inputs in (text, profile) if inputs], dim=1)
        with torch.autocast(encoding.device.type, enabled=False):
            if counts is None:
                return {"probabilities": self.head(encoding)}
            loss = self.head.loss(encoding, counts)
            if self.auxiliary and category is not None:
                loss += self.recipe.auxiliary_weight * nn.functional.cross_entropy(self.auxiliary(encoding), category)
        return {"loss": share * loss}

    def _encode(self, inputs: dict[str, Tensor]) -> Tensor:
        inputs = {key: value.to(self.encoder.device) for key, value in inputs.items()}
        states = self.encoder(**inputs).last_hidden_state.float()
        if self.recipe.pooling == "first":
            return states[:, 0]
        mask = inputs["attention_mask"][..., None]
        return (states * mask).sum(dim=1) / mask.sum(dim=1)

    def _profile_inputs(self, profile: str) -> dict[str, list[int]] | None:
        if not self.recipe.profile:
            return None
        inputs = dict(self.tokenizer(profile, verbose=False))
        if len(inputs["input_ids"]) > self.window_length:
            raise CogbenchError(f"A profile is longer than {self.window_length} tokens: {profile[:80]!r}...")
        return inputs
