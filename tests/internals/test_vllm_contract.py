"""The private parts of vLLM that cogbench relies on. No engine is started."""

import inspect
from types import SimpleNamespace

import pytest
from transformers import LlamaConfig

from cogbench.internals.vllm import EngineFacts

from helpers.contracts import relies_on

pytestmark = pytest.mark.vllm


@relies_on("vllm", "LLM.llm_engine or LLMEngine.vllm_config")
def test_an_engine_keeps_its_config():
    from vllm import LLM, LLMEngine

    assert "self.llm_engine = " in inspect.getsource(LLM.__init__)
    assert "self.vllm_config = " in inspect.getsource(LLMEngine.__init__)


@relies_on("vllm", "the fields of VllmConfig that EngineFacts reads, or the override `head_dtype`")
def test_the_facts_are_read_from_the_config(tmp_path):
    from vllm import EngineArgs
    from vllm.platforms import current_platform

    # Only the config is read, so the folder needs no weights.
    LlamaConfig(architectures=["LlamaForCausalLM"], num_hidden_layers=1).save_pretrained(tmp_path)
    config = EngineArgs(
        model=str(tmp_path),
        skip_tokenizer_init=True,
        dtype="bfloat16",
        hf_overrides={"head_dtype": "float32"},
        block_size=32,
        max_model_len=256,
        max_num_batched_tokens=512,
    ).create_engine_config()
    facts = EngineFacts.of(SimpleNamespace(llm_engine=SimpleNamespace(vllm_config=config)))
    assert facts == EngineFacts("bfloat16", "float32", None, current_platform.device_type, 32, 512)


@relies_on("vllm", "MistralTokenizer.transformers_tokenizer")
def test_mistrals_tokenizer_wraps_transformers():
    from vllm.tokenizers.mistral import MistralTokenizer

    assert "self.transformers_tokenizer" in inspect.getsource(MistralTokenizer.__init__)
