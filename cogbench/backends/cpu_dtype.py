"""The dtype in which a model runs on a CPU, if the user names none."""

import psutil

from cogbench.internals.lm_eval import Arguments

# The weights in float32 may take this share of the free memory.
_ROOM = 0.7
_OWN_CHOICES = ("dtype", "mixed_precision_dtype", "quantization", "gguf_file", "autogptq", "gptqmodel")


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
    fits = 4 * weights < _ROOM * psutil.virtual_memory().available
    return {"dtype": "float32"} if fits and not hasattr(config, "quantization_config") else {}
