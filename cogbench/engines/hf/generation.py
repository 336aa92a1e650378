"""Sampling from a transformers model: on the prefix tree where that is right, and through `generate` elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import GenerationConfig

from cogbench.engines import progress
from cogbench.engines.hf.streams import Stream, TokenPicker
from cogbench.engines.hf.token_filter import TokenFilter
from cogbench.engines.hf.tree_decoding import decode_on_tree
from cogbench.engines.hf.tree_model import TreeModel
from cogbench.engines.interface import Replies, ReplyRequest, Sampler, Sampling

# Longer replies share too few tokens for the tree to be faster.
_LONGEST_TREE_REPLY = 256


class TransformersSampler(Sampler):
    """Samples replies. `tree_for` returns the tree model for some prompts, or None if the tree does not suit them."""

    enforces_grammars = True
    batch_size = 32

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        device: torch.device,
        tree_for: Callable[[Sequence[ReplyRequest]], TreeModel | None],
    ) -> None:
        self.name = "prefix tree"
        self._model, self._tokenizer, self._device, self._tree_for = model, tokenizer, device, tree_for
        ends = model.generation_config.eos_token_id
        self._stop_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self._filter: TokenFilter | None = None

    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        if sampling.grammar and not (self._filter and self._filter.grammar is sampling.grammar):
            self._filter = TokenFilter(sampling.grammar, self._tokenizer, self._stop_tokens)
        picker = TokenPicker(sampling, self._stop_tokens, self._filter if sampling.grammar else None)
        streams = [picker.start(request) for request in requests]
        if max(request.max_tokens for request in requests) <= _LONGEST_TREE_REPLY and (
            tree_model := self._tree_for(requests)
        ):
            decode_on_tree(tree_model, picker, streams)
        else:
            self.name = "generate"
            for of_prompt in streams:
                with progress.part(1 / len(streams)):
                    for start in range(0, len(of_prompt), self.batch_size):
                        self._generate(picker, of_prompt[start : start + self.batch_size])
        return [self._texts(of_prompt) for of_prompt in streams]

    def _texts(self, streams: list[Stream]) -> list[str | None]:
        """Decode the replies. Special tokens are kept, since one of them may end the model's reasoning."""
        distinct = {tuple(stream.tokens) for stream in streams}
        texts = {tokens: self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False) for tokens in distinct}
        return [texts[tuple(stream.tokens)] for stream in streams]

    def _generate(self, picker: TokenPicker, streams: list[Stream]) -> None:
        """Finish the streams with `generate`, which runs any kind of model. The picker still chooses every token."""
        stop = min(self._stop_tokens)

        def force_picks(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            rows = [row for row, stream in enumerate(streams) if not stream.finished]
            picker.pick(scores[rows], [[streams[row]] for row in rows])
            progress.advance(1 / streams[0].request.max_tokens)
            forced = [stop if stream.finished else stream.tokens[-1] for stream in streams]
            return torch.full_like(scores, -torch.inf).scatter_(
                1, torch.tensor(forced, device=scores.device)[:, None], 0
            )

        model = self._model.get_base_model() if hasattr(self._model, "get_base_model") else self._model
        own = model.generation_config
        # `generate` fills unset options from the model's own, such as top-k or a penalty.
        model.generation_config = GenerationConfig(
            eos_token_id=stop, pad_token_id=stop, decoder_start_token_id=own.decoder_start_token_id
        )
        inputs = torch.tensor([streams[0].request.content] * len(streams), device=self._device)
        try:
            self._model.generate(
                input_ids=inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=streams[0].request.max_tokens,
                logits_processor=[force_picks],
            )
        finally:
            model.generation_config = own
