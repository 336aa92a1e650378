"""The processes of one evaluation, and each one's share of the work."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any, Self


@dataclass(frozen=True)
class Team:
    """cogbench deals the work out itself: lm-eval does so only on GPUs, and by single documents."""

    rank: int = 0
    size: int = 1
    all_gather: Callable[[Any], list[Any]] = lambda own: [own]

    @classmethod
    def of(cls, lm: Any) -> Self:
        if accelerator := getattr(lm, "accelerator", None):
            from accelerate.utils import gather_object

            return cls(accelerator.process_index, accelerator.num_processes, lambda own: gather_object([own]))
        if lm.world_size == 1:
            return cls()
        return cls(
            lm.rank, lm.world_size, lambda own: [lm.gather_object(own, to) for to in range(lm.world_size)][lm.rank]
        )

    @property
    def is_main(self) -> bool:
        """Under tensor parallelism every process has rank 0."""
        return self.rank == 0 and os.environ.get("LOCAL_RANK", "0") == "0"

    def own_batches(self, counts: dict[int, int], most_prompts: int, replicas: int) -> list[list[int]]:
        """This process's batches of situations, given each situation's number of prompts.

        A situation stays whole, since its prompts have the most in common.
        """
        wanted = min(most_prompts, ceil(sum(counts.values()) / (self.size * replicas)))
        batches: list[list[int]] = []
        prompts = wanted
        for situation, count in counts.items():
            if prompts >= wanted:
                batches.append([])
                prompts = 0
            batches[-1].append(situation)
            prompts += count
        return batches[self.rank :: self.size]
