"""All that tells one model's answers from another's, also where the files behind a name have changed."""

from pathlib import Path
from typing import Any

from cogbench import __version__
from cogbench.files import json_hash
from cogbench.harness.models import describe_model, is_a
from cogbench.secrets import is_secret

# A pre-empted job may come back with other devices, and a failed one with more patience.
_ONLY_HOW_FAST = {
    *("batch_size", "max_batch_size", "max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization"),
    *("device", "parallelize", "max_memory_per_gpu", "max_cpu_memory", "offload_folder", "cache_dir"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("num_concurrent", "max_retries", "timeout", "config_source"),
}
_MODEL_FILES = ("*.safetensors", "*.bin", "*.gguf", "*config.json", "tokenizer*", "cogbench.json")


def model_identity(lm: Any, model_args: dict[str, Any]) -> str:
    described = describe_model(lm) | {"device": None, "versions": __version__, "url": getattr(lm, "base_url", None)}
    given = getattr(lm, "model_args", {}) | model_args | getattr(lm, "header", {})
    arguments = {name: str(given[name]) for name in sorted(given) if name not in _ONLY_HOW_FAST and not is_secret(name)}
    if is_a(lm, "huggingface", "HFLM") and hasattr(lm.model, "parameters"):
        return json_hash([described, arguments, _as_loaded(lm)])
    places = [Path(name) for name in (described.get("model"), described.get("adapter"), given.get("tokenizer")) if name]
    files = {file for place in places for pattern in _MODEL_FILES for file in place.glob(pattern)}
    files |= {place for place in places if place.is_file()}
    return json_hash(
        [described, arguments, [(str(one), one.stat().st_size, one.stat().st_mtime_ns) for one in sorted(files)]]
    )


def _as_loaded(lm: Any) -> list[Any]:
    import torch

    def checksum(weights: Any) -> Any:
        """A sum of whole numbers is the same on every device. Offloaded and sharded weights are not at hand."""
        if weights.is_meta or type(weights) is not torch.Tensor:
            return list(weights.shape)
        raw = weights.flatten().view(torch.uint8)
        return int(sum(part.sum() for part in raw[: len(raw) // 4 * 4].view(torch.int32).split(2**22)))

    backend = getattr(lm.tokenizer, "backend_tokenizer", None)
    return [
        [checksum(weights.data) for weights in lm.model.parameters()],
        lm.config.to_json_string(),
        str(getattr(getattr(lm.model, "generation_config", None), "eos_token_id", None)),
        str(lm.mixed_precision_dtype),
        str(backend.model.__getstate__()) if backend else len(lm.tokenizer),
    ]
