"""The training loop of encoders and language models, on transformers' Trainer."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from transformers import Trainer, TrainerCallback, TrainingArguments

from cogbench.arrays import Floats
from cogbench.engines.out_of_memory import with_less_memory
from cogbench.finetune.inference import validation_scores
from cogbench.finetune.network import saving_to
from cogbench.finetune.recipe import CommonRecipe
from cogbench.internals.torch import cpu_has_bfloat16
from cogbench.internals.transformers import TrainerHooks, use_at_most_one_gpu

_BATCHES_SORTED_TOGETHER = 50
_TRAINING_PER_SAVING = 20


class EpochSampler(torch.utils.data.Sampler[int]):
    """Shuffles by the seed and the epoch alone, so that a resumed run sees the same batches.

    If `lengths` are given, windows of similar length share a batch, which saves padding.
    """

    def __init__(self, lengths: Sequence[int] | None, size: int, batch_size: int, seed: int) -> None:
        self._lengths, self._size, self._batch_size, self._seed, self.epoch = lengths, size, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self._seed, self.epoch])
        order = random.permutation(self._size)
        if self._lengths is not None:
            pool = np.arange(self._size) // (_BATCHES_SORTED_TOGETHER * self._batch_size)
            order = order[np.lexsort((np.asarray(self._lengths)[order], pool))]
            whole = self._size - self._size % self._batch_size
            order[:whole] = random.permutation(order[:whole].reshape(-1, self._batch_size)).ravel()
        return iter(order.tolist())


class FrequentSaves(TrainerCallback):
    """Saves within an epoch too, as long as saving takes under 5% of the time."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._start = self._step_ended = time.monotonic()
        self._start_step, self._next_save = state.global_step, state.global_step + 2

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._step_ended = time.monotonic()
        # An epoch's last step is saved after its validation, which a resumed run would otherwise skip.
        control.should_save |= state.global_step >= self._next_save and state.epoch % 1 != 0

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self._step_ended = time.monotonic()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        per_step = (self._step_ended - self._start) / max(1, state.global_step - self._start_step)
        steps = _TRAINING_PER_SAVING * (time.monotonic() - self._step_ended) / max(per_step, 1e-6)
        (self._next_save,) = broadcast_object_list([state.global_step + steps])
        self._start, self._start_step = time.monotonic(), state.global_step


class RatingTrainer(TrainerHooks, Trainer, ABC):
    """Trains a network on ratings. A batch is read in as many passes as memory requires.

    Args:
        network: has a `recipe`, a `shape` and `use_less_memory`. Given a pass and its `share` of the batch, it returns
            the pass's "loss".
        train: whatever `passes` takes batches of.
        validation: `Example`s, which `distributions` predicts.
        folder: for the checkpoints.
        mixed_precision: whether to compute in half precision where that is faster.
    """

    def __init__(
        self, network: Any, train: list[Any], validation: list[Any], folder: Path, seed: int, mixed_precision: bool
    ) -> None:
        self.network = network
        super().__init__(
            network,
            _arguments(network.recipe, folder, seed, validated=bool(validation), mixed_precision=mixed_precision),
            data_collator=lambda batch: {"batch": batch},
            train_dataset=train,
            eval_dataset=validation,
            callbacks=[FrequentSaves()] if validation else [],
        )

    @abstractmethod
    def passes(self, batch: list[Any]) -> list[dict[str, Any]]:
        """The network's arguments for each pass. They include the `counts` of its ratings."""

    @abstractmethod
    def distributions(self, examples: list[Any]) -> Floats:
        """What the network predicts, with the shape (examples, dimensions, points)."""

    def learning_rate_of(self, weight_name: str) -> float:
        return self.network.recipe.learning_rate

    def lengths(self) -> list[int] | None:
        """Of the training examples, if similar ones should share a batch."""
        return None

    def fit(self) -> list[dict[str, float]]:
        """Train the network, leave it at its best epoch, and return each epoch's scores.

        Training goes on from the last checkpoint in the folder, if there is one. Without validation examples, the
        network stays as the last epoch left it, and nothing is written.
        """
        last = _last_whole_checkpoint(Path(self.args.output_dir))
        # Each step shrinks its own passes. If the weights or the optimizer do not fit, only a clear error is left.
        with_less_memory(lambda: self.train(resume_from_checkpoint=last), lambda: False)
        scored = [entry for entry in self.state.log_history if "eval_rps" in entry]
        return [{"epoch": round(one["epoch"]), "rps": one["eval_rps"], "mse": one["eval_mse"]} for one in scored]

    def training_step(self, model: Any, inputs: dict[str, Any], *_: Any) -> torch.Tensor:
        def shrink() -> bool:
            model.zero_grad()
            # Other processes would be left waiting for this one's gradients.
            return self.args.world_size == 1 and self.network.use_less_memory()

        return with_less_memory(lambda: self._accumulate(model, self.passes(inputs["batch"])), shrink)

    def _accumulate(self, model: Any, passes: list[dict[str, Any]]) -> torch.Tensor:
        """Add up the passes' gradients. Processes may need different numbers of passes, so they sync in the last."""
        *earlier, last = with_shares(passes)
        with self.accelerator.no_sync(model):
            losses = [Trainer.training_step(self, model, one) for one in earlier]
        return sum(losses, Trainer.training_step(self, model, last))

    def create_optimizer(self, *_: Any, **__: Any) -> torch.optim.Optimizer:
        groups = dict[tuple[float, float], list[torch.nn.Parameter]]()
        for name, weight in self.network.named_parameters():
            if weight.requires_grad:
                decay = self.network.recipe.weight_decay if weight.ndim > 1 else 0.0
                groups.setdefault((self.learning_rate_of(name), decay), []).append(weight)
        settings = [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()]
        self.optimizer = torch.optim.AdamW(settings, fused=True)
        return self.optimizer

    def evaluate(self, *_: Any, **__: Any) -> dict[str, float]:
        """Score whole texts, as prediction does. The split is small, so each process scores all of it."""
        self.network.eval()
        scores = validation_scores(self.distributions(self.eval_dataset), self.eval_dataset, self.network.shape)
        metrics = {f"eval_{name}": value for name, value in scores.items()}
        self.log(dict(metrics))
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def while_saving(self) -> AbstractContextManager[None]:
        return saving_to(Path(self.args.output_dir))

    def train_sampler(self) -> EpochSampler:
        return EpochSampler(self.lengths(), len(self.train_dataset), self.network.recipe.batch_size, self.args.seed)


def with_shares(passes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give each pass its share of the batch's ratings, so that the passes' losses add up to the batch's."""
    ratings = sum(one["counts"].sum() for one in passes)
    return [one | {"share": one["counts"].sum() / ratings} for one in passes]


def has_bfloat16() -> bool:
    """Whether the device that trains computes in bfloat16 without emulating it."""
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return not torch.accelerator.is_available() and cpu_has_bfloat16()


def _arguments(recipe: CommonRecipe, folder: Path, seed: int, *, validated: bool, mixed_precision: bool) -> Any:
    cuda = torch.cuda.is_available()
    arguments = TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        warmup_steps=recipe.warmup,
        eval_strategy="epoch" if validated else "no",
        save_strategy="epoch" if validated else "no",
        logging_strategy="epoch",
        save_total_limit=1,
        load_best_model_at_end=validated,
        metric_for_best_model=recipe.select,
        greater_is_better=False,
        seed=seed,
        bf16=mixed_precision and has_bfloat16(),
        fp16=mixed_precision and cuda and not has_bfloat16(),
        use_cpu=not torch.accelerator.is_available(),
        dataloader_pin_memory=cuda,
        remove_unused_columns=False,
        disable_tqdm=False,
        report_to="none",
    )
    use_at_most_one_gpu(arguments)
    return arguments


def _last_whole_checkpoint(folder: Path) -> str | None:
    """Find the newest complete checkpoint. The Trainer writes its state last, so an interrupted one has no state."""
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            json.loads((checkpoint / "trainer_state.json").read_text())
        except (OSError, ValueError):
            continue
        return str(checkpoint)
    return None
