"""Answer probabilities from an encoder-decoder model, which encodes each prompt once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from cogbench.engines import progress
from cogbench.engines.hf.answer_terms import AnswerTerms
from cogbench.engines.hf.batches import batches_by_length, padded
from cogbench.engines.hf.hooks import (
    fast_kernels,
    float32_logits,
    logits_only_at,
    progress_by_layer,
    without_adapter_wrapper,
)
from cogbench.engines.interface import Logprobs
from cogbench.engines.queries import Query, stems


class Seq2SeqScorer:
    name = "shared encoding"

    def __init__(self, model: Any, device: torch.device, autocast: torch.dtype | None = None) -> None:
        self._model = without_adapter_wrapper(model)
        self._device, self._autocast = device, autocast
        self.tokens_per_pass = 1024 if device.type == "cpu" else 8192

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        batches = list(batches_by_length({i: one.context for i, one in enumerate(queries)}, self.tokens_per_pass))
        logprobs = np.empty((len(queries), len(queries[0].paths)))
        with torch.inference_mode(), fast_kernels(self._device, self._autocast), progress_by_layer(self._model):
            for batch in batches:
                with progress.part(len(batch) / len(queries)):
                    logprobs[batch] = self._score([queries[i] for i in batch])
        return logprobs

    def _score(self, queries: Sequence[Query]) -> Logprobs:
        terms = AnswerTerms(queries)
        tokens = padded([query.context for query in queries], self._device)
        mask = padded([[1] * len(query.context) for query in queries], self._device)
        encoded = self._model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
        owners = [i for i, query in enumerate(queries) for _ in stems(query.paths)]
        # The model puts its start token before the labels, and drops their last token.
        labels = [[*stem, 0] for query in queries for stem in stems(query.paths)]
        inputs = self._model.prepare_decoder_input_ids_from_labels(padded(labels, self._device))
        with (
            logits_only_at(self._model, [*map(len, labels)], terms.tail),
            float32_logits(self._model, terms.vocabulary),
        ):
            output = self._model(
                encoder_outputs=(encoded[owners],),
                attention_mask=mask[owners],
                decoder_input_ids=inputs,
                use_cache=False,
            )
        return terms.sums_of_tails([terms.logprobs(output.logits[0])], range(len(owners)))
