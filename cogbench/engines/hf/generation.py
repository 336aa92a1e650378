"""Sampling from a transformers model: on the prefix tree, else on a forked cache, else through `generate`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from transformers import GenerationConfig

from cogbench.engines import progress
from cogbench.engines.hf.fork_decoding import decode_on_forks
from cogbench.engines.hf.fork_model import ForkModel
from cogbench.engines.hf.hooks import without_adapter_wrapper
from cogbench.engines.hf.streams import Stream, TokenPicker
from cogbench.engines.hf.token_filter import TokenFilter
from cogbench.engines.hf.tree_decoding import decode_on_tree
from cogbench.engines.hf.tree_model import TreeModel
from cogbench.engines.interface import Replies, ReplyRequest, Sampler, Sampling


class TransformersSampler(Sampler):
    """`sharing_for` gives the fastest way of sharing prefixes that is right for some prompts, if there is one."""

    enforces_grammars = True
    batch_size = 32

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        device: torch.device,
        sharing_for: Callable[[Sequence[ReplyRequest]], TreeModel | ForkModel | None],
    ) -> None:
        self.name = "prefix tree"
        self._model, self._tokenizer, self._device, self._sharing_for = model, tokenizer, device, sharing_for
        ends = model.generation_config.eos_token_id
        self._stop_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self._filter: TokenFilter | None = None

    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        if sampling.grammar and not (self._filter and self._filter.grammar is sampling.grammar):
            self._filter = TokenFilter(sampling.grammar, self._tokenizer, self._stop_tokens)
        picker = TokenPicker(sampling, self._stop_tokens, self._filter if sampling.grammar else None)
        streams = [picker.start(request) for request in requests]
        shared = self._sharing_for(requests)
        if isinstance(shared, TreeModel):
            decode_on_tree(shared, picker, streams)
        elif shared:
            self.name = "forked cache"
            decode_on_forks(shared, picker, streams, self.batch_size)
        else:
            self.name = "generate"
            for of_prompt in streams:
                with progress.part(1 / len(streams)):
                    for start in range(0, len(of_prompt), self.batch_size):
                        self._generate(picker, of_prompt[start : start + self.batch_size])
        return [self._texts(of_prompt) for of_prompt in streams]

    def _texts(self, streams: list[Stream]) -> list[str | None]:
        """Decode the replies. Special tokens are kept, since one of them may end the model's reasoning."""
        decode = partial(self._tokenizer.decode, clean_up_tokenization_spaces=False)
        # Some tokenizers drop the space that starts a text, and a decoder's reply goes on from its prompt.
        anchor = [] if self._model.config.is_encoder_decoder else self._tokenizer.encode("a", add_special_tokens=False)
        distinct, start = {tuple(stream.tokens) for stream in streams}, len(decode(anchor))
        texts = {tokens: decode([*anchor, *tokens])[start:] for tokens in distinct}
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

        model = without_adapter_wrapper(self._model)
        own = model.generation_config
        # `generate` fills unset options from the model's own, such as top-k or a penalty.
        model.generation_config = GenerationConfig(
            eos_token_id=stop, pad_token_id=stop, decoder_start_token_id=own.decoder_start_token_id
        )
        # An encoder reads the prompt once for all the replies.
        rows = 1 if model.config.is_encoder_decoder else len(streams)
        inputs = torch.tensor([streams[0].request.content] * rows, device=self._device)
        try:
            self._model.generate(
                input_ids=inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=streams[0].request.max_tokens,
                do_sample=True,
                num_return_sequences=len(streams) // rows,
                logits_processor=[force_picks],
            )
        finally:
            model.generation_config = own
