"""Choosing the engine for one of lm-eval's models."""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from cogbench.engines.answers import Query
from cogbench.engines.checked import FULL_PRECISION, HALF_PRECISION, CheckedScorer
from cogbench.engines.interface import THINK_END, Engine, Logprobs
from cogbench.engines.layout import Layout, Messages, keeps_system_message, plain_text, system_into_user
from cogbench.engines.text_engine import TextEngine
from cogbench.engines.token_engine import Draw, TokenEngine
from cogbench.errors import CogbenchError
from cogbench.harness.models import is_a, tokenizer_with_template, vllm_dtype, with_own_output_layer
from cogbench.harness.plain import FromTokens, PlainSampler, PlainScorer, text_loglikelihood

logger = logging.getLogger(__name__)

_FEWEST_TOKENS_PER_PASS = 8


def engine_for(lm: Any, model_args: dict[str, Any] | None = None) -> Engine:
    if not hasattr(lm, "loglikelihood"):
        raise CogbenchError("The model must be one of lm-eval's, such as lm_eval.models.huggingface.HFLM(NAME).")
    if is_a(lm, "huggingface", "HFLM") and hasattr(lm.model, "get_output_embeddings"):
        return _transformers_engine(with_own_output_layer(lm))
    if is_a(lm, "vllm_causallms", "VLLM"):
        return _vllm_engine(lm)
    if is_a(lm, "api_models", "TemplateAPI"):
        return _api_engine(lm, model_args or {})
    if hasattr(lm, "_loglikelihood_tokens") and hasattr(getattr(lm, "tokenizer", None), "get_chat_template"):
        sampler = FromTokens(PlainSampler(lm), lm.tokenizer)
        return TokenEngine(_layout(lm), PlainScorer(lm, {}), sampler, getattr(lm, "max_length", sys.maxsize), 256, 256)
    return _text_engine(lm)


def _template_args(lm: Any) -> dict[str, Any]:
    thinking = getattr(lm, "enable_thinking", None)
    return (getattr(lm, "chat_template_args", None) or {}) | ({} if thinking is None else {"enable_thinking": thinking})


def _layout(lm: Any) -> Layout:
    think_end = getattr(lm, "think_end_token", None)
    return Layout(
        tokenizer_with_template(lm),
        seq2seq=getattr(lm, "backend", None) == "seq2seq",
        add_bos=getattr(lm, "add_bos_token", None),
        template=getattr(lm, "hf_chat_template", None),
        template_args=_template_args(lm),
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

    plain = PreciseScorer(
        lm, {"softmax_dtype": torch.float32} | ({"batch_size_per_gpu": 8} if lm.batch_size == 1 else {})
    )
    prompts = 256 if lm.device.type == "cpu" else 1024
    if reason := why_not_tree(lm.model):
        logger.warning("The prefix tree does not suit this model: %s. The plain path is slower.", reason)
    model = None if reason else TreeModel(lm.model, lm.device, lm.mixed_precision_dtype)
    precise = (lm.mixed_precision_dtype or lm.model.dtype) in (torch.float32, torch.float64)
    checked = model and CheckedScorer(TreeScorer(model), plain, FULL_PRECISION if precise else HALF_PRECISION)

    def tree_for(draws: Sequence[Draw]) -> TreeModel | None:
        """Sampling relies on the same masks as scoring, so the scorer's check vouches for it."""
        longest = max(draws, key=lambda draw: len(draw.tokens))
        if checked and checked.is_unchecked(len(longest.tokens)):
            paths = tuple((token,) for token in sorted(set(longest.tokens[-8:])))
            checked([Query(draw.tokens, paths) for draw in (*draws[:3], longest)])
        return model if checked and checked.is_fast else None

    sampler = TransformersSampler(lm.model, lm.tokenizer, lm.device, tree_for)

    def shrink() -> bool:
        batch = plain.overrides.get("batch_size_per_gpu", lm.batch_size)
        batch = 16 if batch == "auto" else batch
        tokens = model.tokens_per_pass if model else _FEWEST_TOKENS_PER_PASS
        if batch == sampler.batch_size == 1 and tokens <= _FEWEST_TOKENS_PER_PASS:
            return False
        plain.overrides["batch_size_per_gpu"], sampler.batch_size = max(1, batch // 2), max(1, sampler.batch_size // 2)
        if model:
            model.tokens_per_pass = max(_FEWEST_TOKENS_PER_PASS, tokens // 2)
        return True

    prompts //= 1 if model else 4
    engine = TokenEngine(_layout(lm), checked or plain, sampler, lm.max_length, prompts, prompts // 8, shrink)
    return engine.noticing_thinking(plain)


def _vllm_engine(lm: Any) -> Engine:
    from cogbench.engines.vllm import CpuVllmSampler, VllmSampler, VllmScorer

    def generate(prompts: list[list[int]], params: list[Any]) -> list[Any]:
        return lm._model_generate(prompts, generate=True, sampling_params=params)

    tolerance = FULL_PRECISION if vllm_dtype(lm) == "float32" else HALF_PRECISION
    scorer = CheckedScorer(
        VllmScorer(generate), PlainScorer(lm, {"batch_size": 1024} if lm.batch_size == 1 else {}), tolerance
    )
    config = lm.model.llm_engine.vllm_config
    if config.device_config.device_type == "cpu":
        unchunked = config.scheduler_config.max_num_batched_tokens
        sampler: VllmSampler = CpuVllmSampler(generate, unchunked, config.cache_config.block_size)
    else:
        sampler = VllmSampler(generate)
    engine = TokenEngine(_layout(lm), scorer, sampler, lm.max_length, 1024, 128)
    return engine.noticing_thinking(VllmScorer(generate))


def _api_engine(lm: Any, model_args: dict[str, Any]) -> Engine:
    from cogbench.harness.api import ATTEMPTS_ONCE_CONNECTED, server_for

    # Enough to keep every connection busy until nearly the end of a batch.
    prompts = max(16, 4 * lm._concurrent)
    attempts = lm.max_retries if "max_retries" in model_args else max(lm.max_retries, ATTEMPTS_ONCE_CONNECTED)
    # lm-eval's API models drop these arguments, and store add_bos_token=False where the user has said nothing.
    options = SimpleNamespace(**{"think_end_token": getattr(lm, "think_end_token", None), **model_args})
    options.model, options.tokenizer, options.add_bos_token = lm.model, lm.tokenizer, lm.add_bos_token or None
    if is_a(lm, "openai_completions", "LocalChatCompletion") or is_a(lm, "anthropic_llms", "AnthropicChat"):
        template_args = {"enable_thinking": bool(options.think_end_token), **_template_args(options)}
        think_end = options.think_end_token or (THINK_END if template_args["enable_thinking"] else None)
        server = server_for(lm, attempts, think_end, template_args)
        return TextEngine("the server's chat template", list, None, server, think_end, prompts)
    if hasattr(lm.tokenizer, "get_chat_template"):
        layout = _layout(options)
        scorer = PlainScorer(lm, {}, once_connected={"max_retries": attempts})
        sampler = FromTokens(server_for(lm, attempts, layout.think_end))
        return TokenEngine(layout, scorer, sampler, lm.max_length, prompts, prompts)
    if lm.tokenizer_backend == "tiktoken":
        return TextEngine(
            "plain text", plain_text, partial(text_loglikelihood, lm), server_for(lm, attempts, None), None, prompts
        )
    raise CogbenchError(
        "A completions server does not apply the chat template, so cogbench needs the model's tokenizer. "
        "Add tokenizer_backend=huggingface,tokenizer=NAME to --model_args, or use --model local-chat-completions."
    )


def _text_engine(lm: Any) -> Engine:
    def chat(messages: Messages) -> Any:
        return lm.apply_chat_template(list(messages))

    try:
        keeps_system = keeps_system_message(chat)
    except NotImplementedError:
        layout, render = "plain text", plain_text
    else:
        layout = "chat template" if keeps_system else "chat template, system text in the user turn"
        render = chat if keeps_system else lambda messages: chat(system_into_user(messages))
    return TextEngine(
        layout, render, partial(text_loglikelihood, lm), PlainSampler(lm), getattr(lm, "think_end_token", None)
    )
