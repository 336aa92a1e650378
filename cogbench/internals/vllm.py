"""The private parts of vLLM that cogbench uses."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class EngineFacts:
    """What a running engine has settled on."""

    dtype: str
    head_dtype: str
    quantization: str | None
    device: str
    block_size: int
    tokens_per_step: int

    @classmethod
    def of(cls, llm: Any) -> Self:
        config = llm.llm_engine.vllm_config
        return cls(
            dtype=str(config.model_config.dtype).removeprefix("torch."),
            head_dtype=str(config.model_config.head_dtype).removeprefix("torch."),
            quantization=config.model_config.quantization,
            device=config.device_config.device_type,
            block_size=config.cache_config.block_size,
            tokens_per_step=config.scheduler_config.max_num_batched_tokens,
        )
