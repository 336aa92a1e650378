"""Builds the record of a model. It tells two models apart even if they have the same name."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cogbench import __version__
from cogbench.files import json_hash
from cogbench.internals.lm_eval import Arguments
from cogbench.provenance import NAMING_ARGUMENTS, ModelRecord
from cogbench.secrets import allowed, is_secret

# These arguments do not change answers, so a stopped run may go on with other values.
_ONLY_HOW_FAST = {
    *("batch_size", "max_batch_size", "max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization"),
    *("device", "parallelize", "max_memory_per_gpu", "max_cpu_memory", "offload_folder", "cache_dir"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "block_size"),
    *("num_concurrent", "max_retries", "timeout", "trust_remote_code"),
}
# The record has these in fields of their own.
_SAID_ELSEWHERE = {*NAMING_ARGUMENTS, "dtype"}
_MODEL_FILES = (
    *("*.safetensors", "*/*.safetensors", "*.bin", "*.gguf"),
    *("*config.json", "cogbench.json", "tokenizer*", "chat_template*"),
)


def record_of(
    lm: Any,
    arguments: Arguments,
    model: str | None,
    *,
    adapter: str | None = None,
    revision: str | None = None,
    packages: Sequence[str] = (),
    device: str | None = None,
    contents: object = None,
    **facts: Any,
) -> ModelRecord:
    """Describe a model.

    Args:
        revision: the one that was asked for. The record gets the commit that it stands for.
        packages: those that run the model.
        contents: whatever else its answers depend on. The default is the size and date of any local files.
        facts: more fields of the record.
    """
    effective = {name: arguments[name] for name in sorted(arguments) if name not in _ONLY_HOW_FAST | _SAID_ELSEWHERE}
    effective = {name: value for name, value in effective.items() if not is_secret(name)}
    fields = {
        "backend": type(lm).__name__,
        "model": model,
        "revision": hub_commit(model, revision, "config.json"),
        "adapter": adapter,
        "adapter_revision": hub_commit(adapter, revision, "adapter_config.json"),
        **facts,
    }
    contents = contents or file_stamps(
        model, adapter, *(value for value in effective.values() if isinstance(value, str))
    )
    return ModelRecord(
        **fields,
        device=device,
        model_args=allowed(effective),
        versions={"cogbench": __version__} | {name: version(name) for name in ("lm_eval", *packages)},
        model_sha256=json_hash([fields, repr(effective), contents]),
    )


def hub_commit(name: str | None, revision: str | None, file: str) -> str | None:
    """The hub's commit that was loaded, read from the name of its cached folder. A local model has none."""
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = name and not Path(name).exists() and try_to_load_from_cache(name, file, revision=revision)
    except ValueError:
        return None
    return Path(cached).parent.name if cached and isinstance(cached, str) else None


def file_stamps(*names: str | None) -> list[tuple[str, int, int]]:
    """The size and date of each named file, and of the model's files in each named folder."""
    places = [Path(name) for name in names if name and len(name) < 256]
    files = {file for place in places if place.is_dir() for pattern in _MODEL_FILES for file in place.glob(pattern)}
    files |= {place for place in places if place.is_file()}
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(files)]
