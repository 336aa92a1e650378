"""The engine of `--model hf`: the fastest way to share prefixes that agrees with lm-eval's own scoring."""

import logging
from collections.abc import Sequence
from typing import Any

import torch

from cogbench.backends.plain import PlainScorer
from cogbench.engines.hf.fork_model import ForkModel
from cogbench.engines.hf.fork_scorer import ForkScorer
from cogbench.engines.hf.generation import TransformersSampler
from cogbench.engines.hf.hooks import float32_logits, jittered_embeddings, progress_by_layer
from cogbench.engines.hf.seq2seq_scorer import Seq2SeqScorer
from cogbench.engines.hf.tree_model import TreeModel, suits_tree
from cogbench.engines.hf.tree_scorer import TreeScorer
from cogbench.engines.interface import Logprobs, ReplyRequest
from cogbench.engines.queries import Query, Scorer
from cogbench.engines.self_check import SelfCheck
from cogbench.engines.token_engine import TokenEngine
from cogbench.engines.token_layout import TokenLayout

logger = logging.getLogger(__name__)

_FEWEST_TOKENS_PER_PASS = 8
# Longer replies share too little to pay for the tree's dense mask.
_LONGEST_TREE_REPLY = 256
# lm-eval keeps the logits of every token of a batch, which take up to 1 MB each.
_TOKENS_PER_DEFAULT_BATCH = 4096


class _PreciseScorer(PlainScorer):
    """lm-eval's `loglikelihood`, with the answers' logits in float32."""

    def __init__(self, lm: Any) -> None:
        self._is_default = lm.batch_size in (1, "auto")
        self.batch_size: int = 8 if self._is_default else lm.batch_size
        super().__init__(lm, {"softmax_dtype": torch.float32}, self.batch_size)
        self._random = torch.Generator().manual_seed(0)

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        fitting = max(1, _TOKENS_PER_DEFAULT_BATCH // max(len(query.context) for query in queries))
        self.overrides["batch_size_per_gpu"] = min(self.batch_size, fitting) if self._is_default else self.batch_size
        tokens = {token for query in queries for path in query.paths for token in path}
        with float32_logits(self.lm.model, tokens), progress_by_layer(self.lm.model):
            return super().__call__(queries)

    def jittered(self, queries: Sequence[Query]) -> Logprobs:
        with jittered_embeddings(self.lm.model, self.lm.mixed_precision_dtype or self.lm.model.dtype, self._random):
            return self(queries)


class _Sharing:
    """The ways of sharing prefixes that may suit a model. Each is checked on it, and hands over to the next if wrong.

    Attributes:
        scorer: the fastest of them.
        readers: those that read `tokens_per_pass` at a time.
    """

    def __init__(self, lm: Any, plain: _PreciseScorer) -> None:
        self.scorer: Scorer = plain
        self.readers: list[TreeModel | ForkModel | Seq2SeqScorer] = []
        self._plain = plain
        self._decoders: list[tuple[TreeModel | ForkModel, SelfCheck]] = []
        loaded = (lm.model, lm.device, lm.mixed_precision_dtype)
        if _has_wrapping_adapter(lm.model):
            logger.warning(
                "This adapter works on whole prompts, so they cannot share their beginnings. That is slower."
            )
        elif lm.model.config.is_encoder_decoder:
            encoder = Seq2SeqScorer(*loaded)
            self._try_first(encoder, encoder)
        else:
            forks = ForkModel(*loaded)
            self._decoders.append((forks, self._try_first(forks, ForkScorer(forks))))
            if suits_tree(lm.model):
                tree = TreeModel(*loaded)
                self._decoders.insert(0, (tree, self._try_first(tree, TreeScorer(tree))))

    def for_sampling(self, requests: Sequence[ReplyRequest]) -> TreeModel | ForkModel | None:
        is_long = max(request.max_tokens for request in requests) > _LONGEST_TREE_REPLY
        for model, check in self._decoders:
            if not (is_long and isinstance(model, TreeModel)) and check.vouches_for([one.content for one in requests]):
                return model
        return None

    def _try_first(self, reader: TreeModel | ForkModel | Seq2SeqScorer, scorer: Scorer) -> SelfCheck:
        self.readers.append(reader)
        self.scorer = check = SelfCheck(scorer, self._plain, jittered=self._plain.jittered, slower=self.scorer)
        return check


def transformers_engine(lm: Any, layout: TokenLayout) -> TokenEngine:
    plain = _PreciseScorer(lm)
    sharing = _Sharing(lm, plain)
    sampler = TransformersSampler(lm.model, lm.tokenizer, lm.device, sharing.for_sampling)

    def use_less_memory() -> bool:
        readers = [reader for reader in sharing.readers if reader.tokens_per_pass > _FEWEST_TOKENS_PER_PASS]
        if plain.batch_size == sampler.batch_size == 1 and not readers:
            return False
        plain.batch_size, sampler.batch_size = max(1, plain.batch_size // 2), max(1, sampler.batch_size // 2)
        for reader in readers:
            reader.tokens_per_pass = max(_FEWEST_TOKENS_PER_PASS, reader.tokens_per_pass // 2)
        return True

    prompts = (256 if lm.device.type == "cpu" else 1024) // (1 if sharing.readers else 4)
    engine = TokenEngine(
        layout=layout,
        scorer=sharing.scorer,
        sampler=sampler,
        context_length=lm.max_length,
        prompts_per_scoring=prompts,
        prompts_per_sampling=prompts // 8,
        use_less_memory=use_less_memory,
    )
    engine.notice_thinking(plain)
    return engine


def _has_wrapping_adapter(model: Any) -> bool:
    """Most of PEFT's adapters sit inside the model's layers. These act from outside, and would be passed by."""
    return any(
        adapter.is_prompt_learning
        or getattr(adapter, "alora_invocation_tokens", None)
        or adapter.peft_type in ("XLORA", "POLY", "ADAPTION_PROMPT")
        for adapter in getattr(model, "peft_config", {}).values()
    )
