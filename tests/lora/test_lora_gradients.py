"""Training on the prefix tree, against a whole forward and backward pass for each prompt and answer."""

import numpy as np
import pytest
import torch

from cogbench.finetune.loop import with_shares
from cogbench.finetune.network import Shape
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.splits import load_splits
from cogbench.lora.adapters import add_adapters
from cogbench.lora.examples import asked_examples, exact_spec
from cogbench.lora.network import LoraNetwork

from helpers.models import FORKED, tiny_lm
from helpers.studies import KEYS, KINDS, mixed_study, mixed_table

SHORT = "{{ profile }} Rate this. {{ text }} {{ statement }} {{ answer_format }}"
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    """Its answers include "1" and "10", and "sad" and "sadness"."""
    folder, table = tmp_path_factory.mktemp("study"), mixed_table(4, 2)
    (folder / "short.j2").write_text(SHORT)
    dimensions = {name: KINDS[name] for name in ("emotion", "blame")}
    dimensions["effort"] = {"statement": "It was hard.", "scale": {"min": 1, "max": 10}}
    keys = {"template": "short.j2", "columns": KEYS["columns"] | {"profile": ["age"]}}
    return mixed_study(folder, table.assign(effort=[1, 10, 2, 1] * 2), dimensions, **keys)


def adapted(task, lm, **keys):
    """A network whose adapters have left zero, and a batch for it."""
    recipe = load_recipe("lora_135m", {"data": {"task": str(task.path)}} | keys)
    splits = load_splits(recipe)
    spec = exact_spec(splits, recipe.profile)
    batch = asked_examples(splits, spec)[0][:2]
    torch.manual_seed(0)
    add_adapters(lm.model, recipe)
    for name, weight in lm.model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.05)
    return LoraNetwork(lm, recipe, spec, Shape.of(splits.survey), batch), batch


def gradient_of(network):
    flat = torch.cat([weight.grad.flatten() for weight in network.parameters()])
    network.zero_grad()
    return flat


def gradient(network, batch):
    with network.reader.running():
        for one in with_shares(network.passes(batch)):
            network(**one)["loss"].backward()
    return gradient_of(network)


def literal_chances(lm, question):
    """Each answer's probability, from the whole string, less that of the longer answers that it starts."""
    opened = lm.tokenizer.apply_chat_template(question.messages, tokenize=False, add_generation_prompt=True) + "Answer:"
    start = len(lm.tokenizer.encode(opened))
    wholes = [lm.tokenizer.encode(f"{opened} {answer}") for answer in question.answers.spellings]
    tokens = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, wholes)], batch_first=True)
    terms = lm.model(tokens).logits.double().log_softmax(-1)[:, :-1].gather(2, tokens[:, 1:, None])
    chances = [own[start - 1 : len(whole) - 1].sum().exp() for own, whole in zip(terms, wholes, strict=True)]
    starts = np.array([[long != short == long[: len(short)] for long in wholes] for short in wholes])
    return torch.from_numpy(np.eye(len(wholes)) - starts) @ torch.stack(chances)


def literal_gradient(lm, network, batch):
    losses = []
    for example in batch:
        for dimension, question in example.questions.items():
            chances = literal_chances(lm, question)
            size, shares = len(chances), chances / chances.sum()
            for rating in np.repeat(range(size), example.counts[dimension, :size].astype(int)):
                errors = shares - torch.eye(size)[rating]
                ranked, brier = errors.cumsum(0).square().sum() / (size - 1), errors.square().sum() / 2
                # The longest scale has nine steps, and the weight 1.
                losses.append(9 * (ranked if question.answers.ordered else brier) - chances[rating].log() / 4)
    torch.stack(losses).mean().backward()
    return gradient_of(network)


def gap(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(
    ("architecture", "config", "keys", "reader"),
    [
        ("llama", {}, {}, "prefix tree"),
        ("llama", {}, {"profile": "age", "trained_layers": 1}, "prefix tree"),
        ("gemma3_text", SLIDING, {"gradient_checkpointing": True}, "prefix tree"),
        ("qwen3_moe", EXPERTS, {"tokens_per_pass": 1}, "prefix tree"),
        ("gpt2", {}, {}, "prefix tree"),
        ("lfm2", FORKED["lfm2"], {"gradient_checkpointing": True}, "whole prompts"),
        ("bloom", {}, {}, "whole prompts"),
    ],
)
def test_gradients_equal_those_of_each_prompt_by_itself(task, architecture, config, keys, reader):
    lm = tiny_lm(architecture, config=config)
    network, batch = adapted(task, lm, **keys)
    assert network.reader.name == reader
    assert gap(gradient(network, batch), literal_gradient(lm, network, batch)) < 1e-4


def test_bfloat16_costs_the_tree_no_more_than_it_costs_each_prompt(task):
    precise, lm = tiny_lm(), tiny_lm(dtype=torch.bfloat16)
    precise.model.load_state_dict(lm.model.state_dict())
    expected = gradient(*adapted(task, precise))
    network, batch = adapted(task, lm, gradient_checkpointing=True)
    assert network.reader.name == "prefix tree"
    assert gap(gradient(network, batch), expected) < min(0.1, 2 * gap(literal_gradient(lm, network, batch), expected))


def test_a_model_that_only_seems_to_suit_the_tree_is_found_out(task, monkeypatch):
    monkeypatch.setattr("cogbench.lora.readers.suits_tree", lambda _: True)
    network, _ = adapted(task, tiny_lm("lfm2", config=FORKED["lfm2"]))
    assert network.reader.name == "whole prompts"


def test_a_batch_is_one_pass_until_memory_runs_out_and_its_gradient_stays(task):
    network, batch = adapted(task, tiny_lm())
    (whole,), expected = network.passes(batch), gradient(network, batch)
    while network.use_less_memory():
        pass
    assert len(network.passes(batch)) == len(whole["queries"]) > 4
    assert gap(gradient(network, batch), expected) < 1e-4
