"""Choosing the engine for one of lm-eval's models."""

import json
import logging
import sys
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import requests

from cogbench.engines.answers import Query
from cogbench.engines.checked import FULL_PRECISION, HALF_PRECISION, CheckedScorer
from cogbench.engines.interface import Engine, Logprobs
from cogbench.engines.layout import Layout, Messages, plain_text, system_into_user
from cogbench.engines.server import Server
from cogbench.engines.text_engine import TextEngine
from cogbench.engines.token_engine import Draw, TokenEngine
from cogbench.errors import CogbenchError
from cogbench.harness.models import is_a, vllm_dtype, with_own_output_layer
from cogbench.harness.plain import FromTokens, PlainSampler, PlainScorer, text_loglikelihood

logger = logging.getLogger(__name__)


def engine_for(lm: Any) -> Engine:
    if is_a(lm, "huggingface", "HFLM") and hasattr(lm.model, "get_output_embeddings"):
        return _transformers_engine(with_own_output_layer(lm))
    if is_a(lm, "vllm_causallms", "VLLM"):
        return _vllm_engine(lm)
    if is_a(lm, "api_models", "TemplateAPI"):
        return _api_engine(lm)
    if hasattr(lm, "_loglikelihood_tokens") and hasattr(getattr(lm, "tokenizer", None), "get_chat_template"):
        sampler = FromTokens(PlainSampler(lm), lm.tokenizer)
        return TokenEngine(_layout(lm), PlainScorer(lm, {}), sampler, getattr(lm, "max_length", sys.maxsize), 256)
    return _text_engine(lm)


def _layout(lm: Any) -> Layout:
    template_args = dict(getattr(lm, "chat_template_args", None) or {})
    if getattr(lm, "enable_thinking", None) is not None:
        template_args["enable_thinking"] = lm.enable_thinking
    think_end = getattr(lm, "think_end_token", None)
    return Layout(
        lm.tokenizer,
        seq2seq=getattr(lm, "backend", None) == "seq2seq",
        # lm-eval's API models say False where the user has said nothing.
        add_bos=getattr(lm, "add_bos_token", None) or None
        if hasattr(lm, "base_url")
        else getattr(lm, "add_bos_token", None),
        template=getattr(lm, "hf_chat_template", None),
        template_args=template_args,
        think_end=lm.tokenizer.decode([think_end]) if isinstance(think_end, int) else think_end,
    )


def _transformers_engine(lm: Any) -> Engine:
    import torch

    from cogbench.engines.transformers_sampler import TransformersSampler
    from cogbench.engines.tree_model import TreeModel, float32_logits, why_not_tree
    from cogbench.engines.tree_scorer import TreeScorer

    class PreciseScorer(PlainScorer):
        def __call__(self, queries: Sequence[Query]) -> Logprobs:
            with float32_logits(lm.model, {token for query in queries for path in query.paths for token in path}):
                return super().__call__(queries)

    plain = PreciseScorer(lm, {"batch_size_per_gpu": 8} if lm.batch_size == 1 else {})
    prompts_per_call = 256 if lm.device.type == "cpu" else 1024
    if reason := why_not_tree(lm.model):
        logger.warning("The prefix tree does not suit this model: %s. The plain path is slower.", reason)
        sampler = TransformersSampler(lm.model, lm.tokenizer, lm.device, lambda _: None)
        return TokenEngine(_layout(lm), plain, sampler, lm.max_length, prompts_per_call // 4)

    model = TreeModel(lm.model, lm.device, lm.mixed_precision_dtype)
    precise = (lm.mixed_precision_dtype or lm.model.dtype) in (torch.float32, torch.float64)
    scorer = CheckedScorer(TreeScorer(model), plain, FULL_PRECISION if precise else HALF_PRECISION)

    def tree_for(draws: Sequence[Draw]) -> TreeModel | None:
        """Sampling relies on the same masks as scoring, so the scorer's check vouches for it."""
        longest = max(draws, key=lambda draw: len(draw.tokens))
        if scorer.is_unchecked(len(longest.tokens)):
            paths = tuple((token,) for token in sorted(set(longest.tokens[-8:])))
            scorer([Query(draw.tokens, paths) for draw in (*draws[:3], longest)])
        return model if scorer.is_fast else None

    sampler = TransformersSampler(lm.model, lm.tokenizer, lm.device, tree_for)
    return TokenEngine(_layout(lm), scorer, sampler, lm.max_length, prompts_per_call)


def _vllm_engine(lm: Any) -> Engine:
    from cogbench.engines.vllm import CpuVllmSampler, VllmSampler, VllmScorer

    def generate(prompts: list[list[int]], params: list[Any]) -> list[Any]:
        return lm._model_generate(prompts, generate=True, sampling_params=params)

    tolerance = FULL_PRECISION if vllm_dtype(lm) == "float32" else HALF_PRECISION
    scorer = CheckedScorer(
        VllmScorer(generate), PlainScorer(lm, {"batch_size": 1024} if lm.batch_size == 1 else {}), tolerance
    )
    config = lm.model.llm_engine.vllm_config if lm.data_parallel_size <= 1 else None
    if config and config.device_config.device_type == "cpu":
        unchunked = config.scheduler_config.max_num_batched_tokens
        sampler: VllmSampler = CpuVllmSampler(generate, unchunked, config.cache_config.block_size)
    else:
        sampler = VllmSampler(generate)
    # With data parallelism, lm-eval starts new engines for every call.
    prompts_per_call = sys.maxsize if lm.data_parallel_size > 1 else 1024
    return TokenEngine(_layout(lm), scorer, sampler, lm.max_length, prompts_per_call)


def _api_engine(lm: Any) -> Engine:
    from lm_eval.models.api_models import JsonChatStr

    server = Server(partial(_post, lm), lm._concurrent, lm.max_retries)
    if is_a(lm, "openai_completions", "LocalChatCompletion") or is_a(lm, "anthropic_llms", "AnthropicChat"):
        render = lambda messages: JsonChatStr(json.dumps(messages))  # noqa: E731
        return TextEngine("the server's chat template", render, None, server, getattr(lm, "think_end_token", None))
    if hasattr(lm.tokenizer, "get_chat_template"):
        return TokenEngine(_layout(lm), PlainScorer(lm, {}), FromTokens(server), lm.max_length, 64)
    if lm.tokenizer_backend == "tiktoken":
        return TextEngine("plain text", plain_text, partial(text_loglikelihood, lm), server, None)
    raise CogbenchError(
        "A completions server does not apply the chat template, so cogbench needs the model's tokenizer. "
        "Add tokenizer_backend=huggingface,tokenizer=NAME to --model_args, or use --model local-chat-completions."
    )


def _post(lm: Any, input_: Any, options: dict[str, Any], seed: int) -> list[str | None]:
    """As lm-eval's `model_call`, but with a seed per request and the reasoning left in the reply."""
    payload = lm._create_payload(
        lm.create_message([input_]), generate=True, gen_kwargs={**options, "until": []}, seed=seed, eos=None
    )
    if payload.get("temperature", options["temperature"]) != options["temperature"]:
        raise CogbenchError(
            f"lm-eval's {type(lm).__name__} would sample {lm.model} at temperature {payload['temperature']}, not "
            f"{options['temperature']}. Use that temperature, or --model local-chat-completions with a `base_url`."
        )
    if not payload.get("stop"):
        payload.pop("stop", None)
    response = requests.post(
        lm.base_url, json=payload, headers=lm.header, verify=lm.verify_certificate, timeout=lm.timeout
    )
    response.raise_for_status()
    reader = copy(lm)
    reader.think_end_token = None
    return reader.parse_generations(response.json())


def _text_engine(lm: Any) -> Engine:
    def chat(messages: Messages) -> Any:
        return lm.apply_chat_template(list(messages))

    probe = [{"role": "system", "content": "SYSTEM TEXT"}, {"role": "user", "content": "USER TEXT"}]
    try:
        keeps_system = "SYSTEM TEXT" in str(chat(probe))
    except NotImplementedError:
        layout, render = "plain text", plain_text
    else:
        layout = "chat template" if keeps_system else "chat template, system text in the user turn"
        render = chat if keeps_system else lambda messages: chat(system_into_user(messages))
    return TextEngine(
        layout, render, partial(text_loglikelihood, lm), PlainSampler(lm), getattr(lm, "think_end_token", None)
    )
