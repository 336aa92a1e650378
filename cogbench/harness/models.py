"""What one of lm-eval's models really is."""

import sys
from contextlib import suppress
from copy import copy
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cogbench import __version__
from cogbench.errors import CogbenchError


def is_a(lm: Any, module: str, name: str) -> bool:
    """Without importing a back end that is not in use, or not installed."""
    loaded = sys.modules.get(f"lm_eval.models.{module}")
    return loaded is not None and isinstance(lm, getattr(loaded, name))


def vllm_dtype(lm: Any) -> str:
    return str(lm.model.llm_engine.model_config.dtype).removeprefix("torch.")


def with_own_output_layer(lm: Any) -> Any:
    """lm-eval ties the output layer to the embeddings, which wrecks checkpoints that have their own, such as Flan-T5.

    The repair is made on a shallow copy, so that other tasks see the model as lm-eval loaded it.
    """
    model = lm.model
    if lm.backend != "seq2seq" or not isinstance(lm.pretrained, str):
        return lm
    stored, _ = lm.config.get_config_dict(lm.pretrained, revision=lm.revision)
    tied = model.get_output_embeddings().weight
    if stored.get("tie_word_embeddings", True) or tied is not model.get_input_embeddings().weight:
        return lm
    if "lm_head" not in model._modules:
        raise CogbenchError(
            f"lm-eval overwrites the output layer of {lm.pretrained}. Merge the adapter into the model."
        )
    head = type(model).from_pretrained(lm.pretrained, revision=lm.revision, dtype=tied.dtype).lm_head
    repaired = copy(lm)
    repaired._model = copy(model)
    repaired._model._modules = model._modules | {"lm_head": head.to(tied.device)}
    return repaired


def tokenizer_with_template(lm: Any) -> Any:
    """Mistral's own tokenizers have no template as text. The same model's transformers tokenizer has the same ids."""
    if type(lm.tokenizer).__name__ not in ("MistralCommonBackend", "MistralTokenizer"):
        return lm.tokenizer
    from transformers import AutoTokenizer

    # The folder is complete for a local model. From the hub, only Mistral's own file may have been fetched.
    folder = Path(getattr(lm.tokenizer, "transformers_tokenizer", lm.tokenizer)._tokenizer_path).parent
    for source in (folder, describe_model(lm).get("model", folder)):
        with suppress(OSError, ValueError):
            if (tokenizer := AutoTokenizer.from_pretrained(source, mistral_format=False)).chat_template:
                return tokenizer
    raise CogbenchError(
        "This model's tokenizer is in Mistral's format, and has no chat template for transformers. "
        "Give one that has as tokenizer=NAME in --model_args, or serve the model and run a _sampled task."
    )


def describe_model(lm: Any) -> dict[str, Any]:
    described: dict[str, Any] = {"backend": type(lm).__name__}
    packages = ["lm_eval"]
    if is_a(lm, "huggingface", "HFLM"):
        packages += ["torch", "transformers"]
        described |= _hub_model(lm.config.name_or_path, lm.revision) | {
            "adapter": lm.peft or lm.delta,
            "dtype": str(getattr(lm.model, "dtype", "")).removeprefix("torch."),
            "device": lm.device.type,
        }
    elif is_a(lm, "vllm_causallms", "VLLM"):
        packages += ["torch", "transformers", "vllm"]
        described |= _hub_model(lm.model_args["model"], lm.model_args["revision"]) | {
            "adapter": lm.lora_request and lm.lora_request.lora_path,
            "dtype": vllm_dtype(lm),
        }
    elif isinstance(getattr(lm, "model", None), str):
        described["model"] = lm.model
    return described | {"versions": {"cogbench": __version__} | {name: version(name) for name in packages}}


def _hub_model(name: str, revision: str | None) -> dict[str, Any]:
    """The revision is the commit that was loaded, which names the cached snapshot's folder. A local model has none."""
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = None if Path(name).exists() else try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:
        cached = None
    return {"model": name, "revision": Path(cached).parent.name if isinstance(cached, str) else None}
