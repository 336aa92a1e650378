"""The private parts of transformers that cogbench relies on."""

import copy
import inspect
import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from cogbench.internals import transformers as internals

from helpers.contracts import relies_on
from helpers.models import DEBERTA_V3, ENCODER, FORKED, tiny_lm

TOKENS = torch.tensor([[3, 1, 4, 5, 9]])


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=10, initializer_range=0.3, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@relies_on("transformers", "config._attn_implementation or PreTrainedModel._supports_attention_backend")
def test_the_attention_function_is_swapped_and_put_back(model):
    calls = []

    def counted(*arguments, **options):
        calls.append(1)
        return transformers.AttentionInterface()["sdpa"](*arguments, **options)

    transformers.AttentionInterface.register("counted", counted)
    with internals.masked_attention(model, "counted"):
        model(TOKENS)
    model(TOKENS)
    assert len(calls) == 1


@relies_on("transformers", "DynamicCache.layers, or their keys and values")
@torch.inference_mode()
def test_a_cache_is_forked_and_cut(model):
    cache = transformers.DynamicCache()
    argument = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    model(TOKENS, use_cache=True, **{argument: cache})
    forked = internals.fork_cache(cache)
    internals.keep_in_cache(forked, np.arange(5) < 2)
    continued = model(TOKENS[:, 2:], use_cache=True, **{argument: forked}).logits
    torch.testing.assert_close(continued, model(TOKENS).logits[:, 2:])
    assert cache.get_seq_length() == 5


@relies_on("transformers", "the child `lm_head` in Module._modules")
def test_a_copy_gets_another_output_layer(model):
    changed = internals.with_output_layer(model, torch.nn.Linear(16, 7))
    assert [one(TOKENS).logits.shape[-1] for one in (changed, model)] == [7, 10]


@relies_on("transformers", "MistralCommonBackend._tokenizer_path")
def test_mistrals_tokenizer_keeps_its_path():
    """The class needs mistral_common to be imported, so its source is read."""
    source = (Path(transformers.__file__).parent / "tokenization_mistral_common.py").read_text(encoding="utf-8")
    assert "class MistralCommonBackend" in source
    assert "self._tokenizer_path = " in source


def training_arguments(folder):
    return transformers.TrainingArguments(
        folder, use_cpu=True, num_train_epochs=1, per_device_train_batch_size=1, save_strategy="epoch", report_to="none"
    )


def test_the_trainer_calls_the_hooks(model, tmp_path):
    read, saved = [], []

    class Hooked(internals.TrainerHooks, transformers.Trainer):
        def train_sampler(self):
            return [2, 0, 3, 1]

        @contextmanager
        def while_saving(self):
            yield
            saved.extend(tmp_path.glob("checkpoint-*/*"))

    model.register_forward_pre_hook(lambda _, __, inputs: read.append(inputs["input_ids"][0, 0]), with_kwargs=True)
    examples = [{"input_ids": [i, 1], "labels": [i, 1]} for i in range(4)]
    with relies_on("transformers", "Trainer._get_train_sampler or Trainer._save_checkpoint"):
        Hooked(model, training_arguments(tmp_path), train_dataset=examples).train()
    with relies_on("transformers", "Trainer._get_train_sampler"):
        assert read == [2, 0, 3, 1]
    with relies_on("transformers", "Trainer._save_checkpoint"):
        assert saved
    with relies_on("transformers", "the order of a checkpoint's files, in which trainer_state.json is the last"):
        state = tmp_path / "checkpoint-4/trainer_state.json"
        assert json.loads(state.read_text())["global_step"] == 4
        assert state.stat().st_mtime_ns == max(path.stat().st_mtime_ns for path in saved)


@relies_on("transformers", "TrainingArguments._n_gpu")
def test_a_batch_is_not_multiplied_by_the_gpus(tmp_path):
    arguments = training_arguments(tmp_path)
    arguments._n_gpu = 4
    assert arguments.train_batch_size == 4
    internals.use_at_most_one_gpu(arguments)
    assert arguments.train_batch_size == 1


@pytest.mark.parametrize("architecture", ["bamba", "qwen3_5_text"])
def test_recurrent_layers_take_another_chunk_size(architecture):
    model = tiny_lm(architecture, config=FORKED[architecture]).model.requires_grad_(False)

    def logits_and_work():
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            return model(TOKENS).logits, counter.get_total_flops()

    with relies_on("transformers", "the chunk_size of Mamba-2's mixers and of the gated delta rule"):
        with internals.short_chunks(model, 8):
            logits, work = logits_and_work()
        own_logits, own_work = logits_and_work()
        assert torch.allclose(logits, own_logits, atol=1e-5) and work < own_work


@relies_on("transformers", "DisentangledSelfAttention.pos_ebd_size or its argument rel_embeddings")
@pytest.mark.parametrize("length", [1, 5, 12, 16, 17, 60])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_deberta_gives_the_same_states_and_gradients_without_distant_positions(length, dtype):
    torch.manual_seed(0)
    settings = ENCODER | DEBERTA_V3 | {"position_buckets": 16, "max_relative_positions": 64, "initializer_range": 0.3}
    whole = transformers.DebertaV2Model(transformers.DebertaV2Config(vocab_size=50, **settings)).eval()
    short, tokens = copy.deepcopy(whole), torch.randint(50, (2, length))
    internals.skip_distant_positions(short)

    def results(model):
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            states = model(tokens).last_hidden_state
        return states, torch.autograd.grad(states[..., 0].sum(), model.encoder.rel_embeddings.weight)

    torch.testing.assert_close(results(short), results(whole), rtol=0, atol=1e-4 if dtype == torch.float32 else 0.05)
    assert short.encoder.layer[0].attention.self.pos_ebd_size == min(length, 16)
