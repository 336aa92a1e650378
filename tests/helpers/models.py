"""Models for tests, and the literal definition that every engine is held against."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch
import transformers
from lm_eval.models.huggingface import HFLM
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from cogbench import load_task
from cogbench.backends import open_backend
from cogbench.running.run import Run
from cogbench.running.settings import settle_settings

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>"
    "{{ m.content }}<|end|>{% endfor %}{{ '<|start|>assistant' if add_generation_prompt }}"
)
CHAT = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
    # Large enough that the context changes the answer.
    "initializer_range": 0.2,
}
_MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
_DELTA_NET = {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
# Architectures that the prefix tree does not suit.
FORKED = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"], **_DELTA_NET},
    "bamba": {"attn_layer_indices": [1], **_MAMBA_2},
    "falcon_h1": {"mamba_d_ssm": 64, **_MAMBA_2},
    "mamba2": {"num_heads": 8, "n_groups": 1, "state_size": 8, "chunk_size": 16},
    "llama4_text": {"intermediate_size_mlp": 64, "num_local_experts": 2, "attention_chunk_size": 40},
    "bloom": {},
}
ENCODER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "type_vocab_size": 0,
}


@cache
def _trained_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    bytes_ = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), bytes_])
    tokenizer.decoder = decoders.ByteLevel()
    texts = [message["content"] for prompt in load_task("cogapp_sample").prompts(2) for message in prompt["messages"]]
    trainer = trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=["<|bos|>", "<|start|>", "<|end|>"],
        initial_alphabet=bytes_.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer.to_str()


def tiny_tokenizer(template=CHAT, adds_bos=False, extra_tokens=()):
    """Like SmolLM2's, it spells " 10" as a space and two digits."""
    backend = Tokenizer.from_str(_trained_tokenizer())
    if adds_bos:
        backend.post_processor = processors.TemplateProcessing(single="<|bos|> $A", special_tokens=[("<|bos|>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<|bos|>", eos_token="<|end|>")
    tokenizer.add_tokens(list(extra_tokens))
    tokenizer.chat_template = template
    return tokenizer


def tiny_lm(architecture="llama", tokenizer=None, config=None, dtype=torch.float32, device="cpu", **lm_arguments):
    tokenizer = tokenizer or tiny_tokenizer()
    special = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 2, "pad_token_id": None}
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(architecture, **SMALL | special | (config or {}))
    )
    return HFLM(model.to(device, dtype).eval(), tokenizer=tokenizer, **lm_arguments)


def save_tiny_encoder(folder):
    """DeBERTa-v3's architecture, stored in half precision as the real one is."""
    tokenizer = tiny_tokenizer(None, adds_bos=True)
    tokenizer.pad_token = "<|start|>"
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(vocab_size=len(tokenizer), pad_token_id=1, **ENCODER, **DEBERTA_V3)
    transformers.AutoModel.from_config(config).half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def biased_lm(weights, **arguments):
    """Whatever it reads, its next token has these relative weights. Other tokens have almost none."""
    lm = tiny_lm(**arguments)
    head = torch.nn.Linear(SMALL["hidden_size"], len(lm.tokenizer)).requires_grad_(False)
    head.weight.zero_()
    head.bias.fill_(-20)
    for text, weight in weights.items():
        (token,) = lm.tokenizer.encode(text, add_special_tokens=False)
        head.bias[token] = np.log(weight)
    lm.model.set_output_embeddings(head)
    return lm


def require(name):
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    return name


def real_lm(name):
    return HFLM(require(name), dtype="float32", device="cpu")


def engine_for(lm):
    with open_backend(lm) as backend:
        return backend.engines()[0]


def run_on(task, lm, situations, **settings):
    """Returns the Predictions, and the replies to the first question."""
    with open_backend(lm) as backend, TemporaryDirectory() as folder:
        run = Run(task, backend, settle_settings(task, {}, settings, 1234), situations, Path(folder))
        return run.finish(keep_replies=True), run.results[min(situations)].replies[0]


@torch.inference_mode()
def brute_force(lm, task, limit=1):
    """A whole forward pass for each whole string. Returns each cell's distribution, and its mass on valid answers."""
    tokenizer, model, rows = lm.tokenizer, lm.model, []
    if model.config.is_encoder_decoder:  # lm-eval's copy has lost its output layer.
        model = type(model).from_pretrained(lm.pretrained)
    opening = f"{task.spec.rating_label}:"
    for prompt in task.prompts(limit):
        answers = task.spec.answers[prompt["dimension"]].spellings
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(prompt["messages"], tokenize=False, add_generation_prompt=True)
        else:
            text = "\n\n".join(message["content"] for message in prompt["messages"]) + "\n\n"
        opened = tokenizer.encode(text + opening, add_special_tokens=not tokenizer.chat_template)
        if model.config.is_encoder_decoder:
            wholes = [tokenizer.encode(answer, add_special_tokens=False) for answer in answers]
            losses = [model(torch.tensor([opened]), labels=torch.tensor([whole])).loss.item() for whole in wholes]
            chances = [np.exp(-loss * len(whole)) for loss, whole in zip(losses, wholes, strict=True)]
        else:
            wholes = [
                tokenizer.encode(f"{text}{opening} {a}", add_special_tokens=not tokenizer.chat_template)
                for a in answers
            ]
            start = max(n for n in range(len(opened) + 1) if all(whole[:n] == opened[:n] for whole in wholes))
            chances = [_chance(model, whole, start) for whole in wholes]
        # A continuation counts for the longest answer that it starts with.
        own = np.zeros(task.survey.scale.size)
        for i in sorted(range(len(wholes)), key=lambda i: -len(wholes[i])):
            own[i] = chances[i] - sum(own[j] for j, other in enumerate(wholes) if other[: len(wholes[i])] == wholes[i])
        rows.append(own)
    mass = np.sum(rows, axis=1)
    return np.array(rows) / mass[:, None], mass


@torch.inference_mode()
def after_traces(lm, task, traces):
    """The chances of 1 to 5 after the task's first prompt and each closed trace, from whole forward passes."""
    text = lm.tokenizer.apply_chat_template(
        next(task.prompts(1))["messages"], tokenize=False, add_generation_prompt=True
    )

    def chance(trace, rating):
        opened, whole = (lm.tokenizer.encode(f"{text}{trace}Rating:{end}") for end in ("", f" {rating}"))
        return _chance(lm.model, whole, len(opened))

    return np.array([[chance(trace, rating) for rating in range(1, 6)] for trace in traces])


def _chance(model, tokens, start):
    logprobs = model(torch.tensor([tokens], device=model.device)).logits[0, start - 1 : -1].double().log_softmax(-1)
    return logprobs[range(len(logprobs)), tokens[start:]].sum().exp().item()
