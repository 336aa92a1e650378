"""Useful FLOP/s of the exact method on `hf`, against the machine's own matrix-product rate."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from runs import run_on, warmed_up

from cogbench import load_task
from cogbench.backends import backend_for
from cogbench.engines.hf.prefix_tree import PrefixTree
from cogbench.engines.queries import Query, stems
from cogbench.internals.torch import fast_linear


def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of large square products on random data, sustained for two seconds, by the fastest kernel at hand."""

    def rate(size: int, multiply: Callable[..., Any]) -> float:
        left, right = torch.randn(2, size, size, device=device, dtype=dtype)
        multiply(left, right).sum().item()
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < 2:
            [multiply(left, right) for _ in range(10)][-1][0, 0].item()
            count += 10
        return 2 * size**3 * count / (time.perf_counter() - start)

    size = 2048 if device.type == "cpu" else 8192
    with fast_linear(device):
        return max(rate(size, torch.mm), rate(size, torch.nn.functional.linear))


def useful_flops(model: Any, queries: list[Query]) -> tuple[int, float]:
    """The tokens of one prefix tree over all the prompts, and the products that they need, without padding."""
    tree = PrefixTree([query.context + list(stem) for query in queries for stem in stems(query.paths)])
    config, head = model.config, model.get_output_embeddings().weight.numel()
    weights = sum(one.weight.numel() for one in model.modules() if isinstance(one, torch.nn.Linear)) - head
    width = config.num_attention_heads * (
        getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads
    )
    answer_rows = sum(len({path[:step] for path in query.paths for step in range(len(path))}) for query in queries)
    attention = 2 * config.num_hidden_layers * width * float(np.sum(tree.depths + 1))
    return len(tree), 2 * (weights * len(tree) + attention + head * answer_rows)


def measure(lm: Any, name: str, situations: int | None, peak: float) -> str:
    task = load_task(name)
    backend, total = warmed_up(task, backend_for(type(lm))(lm, {})), len(task.survey.situations)
    chosen = range(total)[max(0, (total - (situations or total)) // 2) :][:situations]
    (engine,), queries, model = backend.engines(), [], SimpleNamespace(seconds=0.0)
    scorer = engine.scorer

    def timed(batch: list[Query]) -> Any:
        start = time.perf_counter()
        logprobs = scorer(batch)
        model.seconds += time.perf_counter() - start
        queries.extend(batch)
        return logprobs

    timed.name, engine.scorer = scorer.name, timed
    start = time.perf_counter()
    run_on(task, backend, chosen)
    whole = time.perf_counter() - start
    assert scorer.is_fast
    tokens, flops = useful_flops(lm.model, queries)
    rate = flops / model.seconds
    figures = (
        f"{len(queries):,} | {tokens:,} | {whole:.1f} | {model.seconds:.1f} | {rate / 1e9:,.0f} | **{rate / peak:.0%}**"
    )
    return f"| {name}{'' if situations else ', all'} | {figures} |"


def table(lm: Any, cases: dict[str, int | None]) -> list[str]:
    peak = product_rate(lm.device, lm.model.dtype)
    return [
        f"The matrix-product rate is {peak / 1e9:,.0f} GFLOP/s.\n",
        "| exact | prompts | tree tokens | whole run, s | model time, s | useful GFLOP/s | of that rate |",
        "|---|--:|--:|--:|--:|--:|--:|",
        *(measure(lm, name, situations, peak) for name, situations in cases.items()),
    ]
