"""The engine of `--model hf`: the prefix tree where it suits the model, checked against lm-eval's own scoring."""

import logging
from collections.abc import Sequence
from typing import Any

import torch

from cogbench.backends.plain import PlainScorer
from cogbench.engines.hf.generation import TransformersSampler
from cogbench.engines.hf.hooks import float32_logits, jittered_embeddings, progress_by_layer
from cogbench.engines.hf.tree_model import TreeModel, why_not_tree
from cogbench.engines.hf.tree_scorer import TreeScorer
from cogbench.engines.interface import Logprobs, ReplyRequest
from cogbench.engines.queries import Query
from cogbench.engines.self_check import SelfCheck
from cogbench.engines.token_engine import TokenEngine
from cogbench.engines.token_layout import TokenLayout

logger = logging.getLogger(__name__)

_FEWEST_TOKENS_PER_PASS = 8


class _PreciseScorer(PlainScorer):
    """lm-eval's `loglikelihood`, with the answers' logits in float32."""

    def __init__(self, lm: Any) -> None:
        batch_size = 8 if lm.batch_size in (1, "auto") else lm.batch_size
        super().__init__(lm, {"softmax_dtype": torch.float32, "batch_size_per_gpu": batch_size}, batch_size)
        self._random = torch.Generator().manual_seed(0)

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        tokens = {token for query in queries for path in query.paths for token in path}
        with float32_logits(self.lm.model, tokens), progress_by_layer(self.lm.model):
            return super().__call__(queries)

    def jittered(self, queries: Sequence[Query]) -> Logprobs:
        with jittered_embeddings(self.lm.model, self.lm.mixed_precision_dtype or self.lm.model.dtype, self._random):
            return self(queries)


def transformers_engine(lm: Any, layout: TokenLayout) -> TokenEngine:
    plain = _PreciseScorer(lm)
    if reason := why_not_tree(lm.model):
        logger.warning("The prefix tree does not suit this model: %s. The plain path is slower.", reason)
    tree = None if reason else TreeModel(lm.model, lm.device, lm.mixed_precision_dtype)
    checked = tree and SelfCheck(TreeScorer(tree), plain, jittered=plain.jittered)

    def tree_for(requests: Sequence[ReplyRequest]) -> TreeModel | None:
        """Sampling relies on the same masks as scoring, so the scorer's check vouches for it."""
        longest = max((request.content for request in requests), key=len)
        if checked and checked.is_unchecked(len(longest)):
            paths = tuple((token,) for token in sorted(set(longest[-8:])))
            checked([Query(tokens, paths) for tokens in (*(request.content for request in requests[:3]), longest)])
        return tree if checked and checked.is_fast else None

    sampler = TransformersSampler(lm.model, lm.tokenizer, lm.device, tree_for)

    def use_less_memory() -> bool:
        batch = plain.overrides["batch_size_per_gpu"]
        tokens = tree.tokens_per_pass if tree else _FEWEST_TOKENS_PER_PASS
        if batch == sampler.batch_size == 1 and tokens <= _FEWEST_TOKENS_PER_PASS:
            return False
        plain.overrides["batch_size_per_gpu"], sampler.batch_size = max(1, batch // 2), max(1, sampler.batch_size // 2)
        if tree:
            tree.tokens_per_pass = max(_FEWEST_TOKENS_PER_PASS, tokens // 2)
        return True

    prompts = (256 if lm.device.type == "cpu" else 1024) // (1 if tree else 4)
    engine = TokenEngine(
        layout=layout,
        scorer=checked or plain,
        sampler=sampler,
        context_length=lm.max_length,
        prompts_per_scoring=prompts,
        prompts_per_sampling=prompts // 8,
        use_less_memory=use_less_memory,
    )
    engine.notice_thinking(plain)
    return engine
