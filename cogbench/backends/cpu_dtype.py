"""The dtype in which a model runs on a CPU, if the user names none."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from cogbench.internals.lm_eval import Arguments

# The weights in float32 may take this share of the free memory.
_ROOM = 0.7
_OWN_CHOICES = ("dtype", "mixed_precision_dtype", "quantization", "gguf_file", "autogptq", "gptqmodel")
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def float32_where_faster(given: Arguments) -> Arguments:
    """Most checkpoints are stored in bfloat16, which most processors emulate, several times slower than float32."""
    import torch
    from transformers import AutoConfig, AutoModel

    from cogbench.internals.torch import cpu_has_bfloat16

    if cpu_has_bfloat16() or any(name in _OWN_CHOICES or name.startswith("load_in_") for name in given):
        return {}
    options = {name: given[name] for name in ("revision", "subfolder", "cache_dir", "token") if name in given}
    try:
        config = AutoConfig.from_pretrained(given["pretrained"], trust_remote_code=False, **options)
        with torch.device("meta"):
            weights = AutoModel.from_config(config, trust_remote_code=False).num_parameters()
    except (KeyError, OSError, ValueError):
        return {}  # lm-eval says what is wrong, or else runs the model's own code.
    fits = 4 * weights < _ROOM * _free_memory()
    return {"dtype": "float32"} if fits and not hasattr(config, "quantization_config") else {}


def _free_memory() -> float:
    """This process's share of it. A container or a cluster's job is killed at its own limit, whatever the host has."""
    limits = [psutil.virtual_memory().available]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # Version 1 of Linux's control groups names its controllers. Version 2 writes "max" for no limit.
            file = _GROUPS / controller / folder / ("memory.limit_in_bytes" if controller else "memory.max")
            with suppress(OSError, ValueError):
                limits.append(int(file.read_text()))
    return min(limits) / int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
