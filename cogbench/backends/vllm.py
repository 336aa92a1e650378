"""`--model vllm`, with replicas that start once. lm-eval starts new ones for every call."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cogbench.backends.backend import Backend
from cogbench.backends.cpu_dtype import float32_where_faster
from cogbench.backends.model_record import record_of
from cogbench.backends.tokenizers import token_layout
from cogbench.engines.interface import Engine
from cogbench.engines.self_check import FLOAT32_GAP, SelfCheck
from cogbench.engines.token_engine import TokenEngine
from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Arguments
from cogbench.internals.vllm import EngineFacts
from cogbench.provenance import ModelRecord

if TYPE_CHECKING:
    from cogbench.engines.vllm_requests import VllmScorer

logger = logging.getLogger(__name__)

# The cache serves only whole blocks. They hold 16 tokens on a GPU, and 128 on a CPU, whose kernels want at least 32.
_CPU_BLOCK_SIZE = 32
_LOW_SHARE, _TOKENS_TO_JUDGE = 0.5, 10_000
# vLLM's model is out of reach, so its rounding noise cannot be measured as on `hf`. Both paths run the same model.
_HALF_PRECISION_GAP = 0.25


class Vllm(Backend):
    lm_classes = ("VLLM",)

    def __init__(self, lm: Any, arguments: Arguments) -> None:
        super().__init__(lm, arguments)
        self._started = ExitStack()

    @classmethod
    def default_arguments(cls, given: Arguments) -> Arguments:
        from vllm.platforms import current_platform

        defaults = _float32_head(given)
        if current_platform.is_cpu():
            defaults |= float32_where_faster(given) | {"block_size": given.get("block_size", _CPU_BLOCK_SIZE)}
        return defaults

    def engines(self) -> list[Engine]:
        from cogbench.engines.vllm_requests import CpuVllmSampler, VllmSampler, VllmScorer

        engines: list[Engine] = []
        for replica in self._replicas:
            facts, generate = replica.facts(), partial(replica.generate, lora_request=self.lm.lora_request)
            on_cpu = facts.device == "cpu"
            tolerance = FLOAT32_GAP if facts.dtype == "float32" else _HALF_PRECISION_GAP
            fast = VllmScorer(generate)
            engine = _CachingEngine(
                fast=fast,
                block_size=facts.block_size,
                layout=token_layout(self.lm, self.arguments, self.lm.add_bos_token),
                scorer=SelfCheck(fast, VllmScorer(generate, shortcuts=False), tolerance),
                sampler=CpuVllmSampler(generate, facts.tokens_per_step, facts.block_size)
                if on_cpu
                else VllmSampler(generate),
                context_length=self.lm.max_length,
                prompts_per_scoring=64 if on_cpu else 1024,
                prompts_per_sampling=16 if on_cpu else 128,
            )
            engine.notice_thinking(VllmScorer(generate))
            engines.append(engine)
        return engines

    @cached_property
    def record(self) -> ModelRecord:
        lm, facts = self.lm, self._replicas[0].facts()
        overrides = self.arguments.get("hf_overrides", {})
        arguments = self.arguments | {"hf_overrides": {k: v for k, v in overrides.items() if k != "head_dtype"}}
        return record_of(
            lm,
            {name: value for name, value in arguments.items() if value != {}},
            lm.model_args["model"],
            adapter=lm.lora_request and lm.lora_request.lora_path,
            revision=lm.model_args["revision"],
            packages=["torch", "transformers", "vllm"],
            device=facts.device,
            dtype=facts.dtype,
            head_dtype=facts.head_dtype,
            quantization=facts.quantization,
        )

    def close(self) -> None:
        """The replicas' GPUs are then free for lm-eval's other tasks."""
        self._started.close()

    @cached_property
    def _replicas(self) -> list[Any]:
        lm = self.lm
        if lm.data_parallel_size <= 1:
            return [_Replica(lm.model)]
        import ray
        from vllm.platforms import current_platform

        if not ray.is_initialized():
            ray.init(include_dashboard=False)
            self._started.callback(ray.shutdown)
        gpus = 0 if current_platform.is_cpu() else lm.tensor_parallel_size
        # Ray would wait for the missing ones for ever.
        if (needed := gpus * lm.data_parallel_size) > (found := ray.cluster_resources().get("GPU", 0)):
            raise CogbenchError(f"The replicas need {needed} GPUs, and Ray has {found:g}. Lower `data_parallel_size`.")
        remote: Any = ray.remote(num_gpus=gpus)(_RayReplica)
        actors = [remote.remote(lm.model_args) for _ in range(lm.data_parallel_size)]
        for actor in actors:
            self._started.callback(ray.kill, actor)
        return [_Remote(actor) for actor in actors]


@dataclass(kw_only=True)
class _CachingEngine(TokenEngine):
    """Records how much of the prompts came from vLLM's cache, on which the speed depends."""

    fast: "VllmScorer"
    block_size: int
    _advised: bool = field(default=False, init=False)

    def scoring_report(self) -> dict[str, Any]:
        share = self.fast.cached_tokens / max(self.fast.prompt_tokens, 1)
        if share < _LOW_SHARE and self.fast.prompt_tokens > _TOKENS_TO_JUDGE and not self._advised:
            self._advised = True
            logger.warning(
                "Only %.0f%% of the prompts' tokens come from vLLM's cache, whose blocks hold %d tokens. Try "
                "enable_prefix_caching=True,block_size=32 in --model_args. A hybrid model keeps its large blocks, "
                "and may be faster with --model hf.",
                100 * share,
                self.block_size,
            )
        return super().scoring_report() | {"cached_share": round(share, 3)}


def _float32_head(given: Arguments) -> Arguments:
    """A float32 output layer. In bfloat16, logits near 20 lie 0.125 apart, which moves the ratings' shares."""
    from transformers import PreTrainedConfig

    overrides = given.get("hf_overrides", {})
    # vLLM refuses it for a quantized output layer, and under some kinds of speculative decoding.
    if not isinstance(overrides, dict) or given.keys() & {"quantization", "speculative_config"}:
        return {}
    try:
        config, _ = PreTrainedConfig.get_config_dict(given.get("pretrained"), revision=given.get("revision"))
    except OSError:
        return {}
    is_plain = config and "quantization_config" not in config | config.get("text_config", {})
    return {"hf_overrides": {"head_dtype": "float32"} | overrides} if is_plain else {}


class _Replica:
    def __init__(self, llm: Any) -> None:
        self._llm = llm

    def facts(self) -> EngineFacts:
        return EngineFacts.of(self._llm)

    def generate(self, prompts: list[list[int]], params: list[Any], lora_request: Any) -> list[Any]:
        inputs = [{"prompt_token_ids": tokens} for tokens in prompts]
        return self._llm.generate(inputs, sampling_params=params, lora_request=lora_request, use_tqdm=False)


class _RayReplica(_Replica):
    def __init__(self, arguments: Arguments) -> None:
        from vllm import LLM

        # Each replica is a whole engine, which must not take itself for a rank of vLLM's own data parallelism.
        for name in [name for name in os.environ if name.startswith("VLLM_DP_")]:
            del os.environ[name]
        if arguments.get("distributed_executor_backend") == "ray":  # Ray within Ray deadlocks.
            arguments = arguments | {"distributed_executor_backend": None}
        super().__init__(LLM(**arguments))


class _Remote:
    """Calls the methods of a Ray actor as if it were here."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, method: str) -> Any:
        import ray

        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return ray.get(getattr(self._actor, method).remote(*arguments, **options))
            except ray.exceptions.RayError as error:
                raise CogbenchError(f"A vLLM replica failed: {error}") from None

        return call
