"""`--model hf`: a transformers model. PyTorch is imported only when one is used."""

from functools import cached_property
from typing import Any, ClassVar

from cogbench.backends.cpu_dtype import float32_where_faster
from cogbench.backends.model_record import file_stamps, record_of
from cogbench.backends.other import Other
from cogbench.backends.tokenizers import token_layout
from cogbench.engines.interface import Engine
from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Arguments, generates_its_own_way, let_hf_load_vision_models, with_model
from cogbench.provenance import ModelRecord


class HuggingFace(Other):
    lm_classes = ("HFLM",)
    neutral_sampling: ClassVar[Arguments] = {"top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}

    @classmethod
    def default_arguments(cls, given: Arguments) -> Arguments:
        import torch

        let_hf_load_vision_models()
        # lm-eval takes the CPU if the GPU that it is given is not there.
        device = str(given.get("device") or "cuda")
        on_cpu = device == "cpu" or (device.startswith("cuda") and not torch.cuda.is_available())
        return float32_where_faster(given) if on_cpu else {}

    def engines(self) -> list[Engine]:
        from cogbench.backends.hf_engine import transformers_engine

        if generates_its_own_way(self.lm) or not hasattr(self.lm.model, "get_output_embeddings"):
            return super().engines()
        layout = token_layout(self.lm, self.arguments, self.lm.add_bos_token)
        return [transformers_engine(self._with_own_output_layer, layout)]

    @cached_property
    def record(self) -> ModelRecord:
        lm = self.lm
        name, adapters = lm.config.name_or_path, getattr(lm.model, "peft_config", {})
        quantization = getattr(lm.config, "quantization_config", None)
        method = quantization.get("quant_method") if isinstance(quantization, dict) else None
        method = method or getattr(quantization, "quant_method", None)
        # These can be set on a model that is already built.
        switches = {"add_bos_token": lm.add_bos_token, "mixed_precision_dtype": _dtype_name(lm.mixed_precision_dtype)}
        adapter = lm.peft or lm.delta or ("adapter in memory" if adapters else None)
        arguments = self.arguments | {key: value for key, value in switches.items() if value is not None}
        files = file_stamps(self.arguments.get("steer_path"))
        return record_of(
            lm,
            arguments,
            name,
            adapter=adapter,
            revision=lm.revision,
            packages=["torch", "transformers", *["peft"] * bool(adapters)],
            device=lm.device.type,
            contents=[_as_loaded(lm), files] if hasattr(lm.model, "state_dict") else None,
            dtype=_dtype_name(getattr(lm.model, "dtype", None)),
            quantization=getattr(method, "value", method),
        )

    @cached_property
    def _with_own_output_layer(self) -> Any:
        """lm-eval ties the output layer to the embeddings, which wrecks checkpoints with their own, such as Flan-T5.

        The repair is made on a copy, so that other tasks see the model as lm-eval loaded it.
        """
        from cogbench.internals.transformers import with_output_layer

        lm, model = self.lm, self.lm.model
        if lm.backend != "seq2seq" or not isinstance(lm.pretrained, str):
            return lm
        stored, _ = lm.config.get_config_dict(lm.pretrained, revision=lm.revision)
        tied = model.get_output_embeddings().weight
        if stored.get("tie_word_embeddings", True) or tied is not model.get_input_embeddings().weight:
            return lm
        if "lm_head" not in dict(model.named_children()):
            raise CogbenchError(
                f"lm-eval overwrites the output layer of {lm.pretrained}. Merge the adapter into the model."
            )
        head = type(model).from_pretrained(lm.pretrained, revision=lm.revision, dtype=tied.dtype).lm_head
        return with_model(lm, with_output_layer(model, head.to(tied.device)))


def _dtype_name(dtype: Any) -> str | None:
    return dtype and str(dtype).removeprefix("torch.")


def _as_loaded(lm: Any) -> list[Any]:
    """The weights and settings in memory, which may differ from any file's."""
    import torch

    files = file_stamps(lm.config.name_or_path)

    def checksum(weights: Any) -> Any:
        """Sum the bits as integers, which is exact on every device. For offloaded or sharded weights, use the files."""
        if type(weights) is not torch.Tensor or weights.is_meta:
            return files
        raw = weights.flatten().view(torch.uint8)
        return int(sum(part.sum() for part in raw[: len(raw) // 4 * 4].view(torch.int32).split(2**22)))

    def adapter_settings(config: Any) -> str:
        settings = config.to_dict().items()
        return repr([(name, sorted(value) if isinstance(value, set) else value) for name, value in settings])

    backend = getattr(lm.tokenizer, "backend_tokenizer", None)
    adapted = [layer for layer in lm.model.modules() if hasattr(layer, "adapter_layer_names")]
    return [
        [checksum(weights) for weights in lm.model.state_dict().values()],
        lm.config.to_json_string(),
        [*map(adapter_settings, getattr(lm.model, "peft_config", {}).values())],
        [repr((getattr(one, "scaling", None), one.active_adapters, one.disable_adapters)) for one in adapted],
        str(getattr(getattr(lm.model, "generation_config", None), "eos_token_id", None)),
        str(backend.model.__getstate__()) if backend else len(lm.tokenizer),
    ]
