"""Chat templates as they come."""

import json

import pytest
from lm_eval.models.huggingface import HFLM
from tokenizers import decoders
from transformers import AutoTokenizer

from cogbench import CogbenchError, predict
from cogbench.engines.token_layout import TokenLayout

from helpers.models import CHANNELS, CHAT, SMOL, biased_lm, engine_for, require, run_on, tiny_lm, tiny_tokenizer
from helpers.studies import study

MESSAGES = [{"role": "system", "content": "Be a rater."}, {"role": "user", "content": "Rate it."}]
REJECTS_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHAT
DROPS_SYSTEM = CHAT.replace("in messages", "in messages if m.role != 'system'")
MAY_THINK = CHAT + "{% if enable_thinking is false %}<think></think>{% endif %}"


def tokens_of(layout, messages=MESSAGES):
    return layout.encode([layout.text(messages, "Rating:")])[0]


@pytest.mark.parametrize("template", [REJECTS_SYSTEM, DROPS_SYSTEM])
def test_system_text_moves_into_the_user_turn_and_is_recorded(template):
    tokenizer = tiny_tokenizer(template)
    assert TokenLayout(tokenizer).text(MESSAGES).startswith("<|start|>user\nBe a rater.\n\nRate it.<|end|>")
    provenance = predict("cogapp_sample", tiny_lm(tokenizer=tokenizer), 1).provenance
    assert (provenance["layout"], provenance["chat_template"]) == (
        "chat template, system text in the user turn",
        template,
    )


@pytest.mark.parametrize(
    ("template", "add_bos"),
    [("{{ bos_token }}" + CHAT, None), ("{{ bos_token }}" + CHAT, True), (CHAT, True), (None, None)],
)
def test_exactly_one_bos(template, add_bos):
    tokens = tokens_of(TokenLayout(tiny_tokenizer(template, adds_bos=True), add_bos=add_bos))
    assert (tokens[0], tokens.count(0)) == (0, 1)


def test_the_plain_layout():
    assert TokenLayout(tiny_tokenizer(None)).text(MESSAGES, "Rating:") == "Be a rater.\n\nRate it.\n\nRating:"


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        (None, "<|end|>\n<|start|>assistant"),
        (None, "</think>"),
        (SMOL, "a<|im_end|><|im_start|>b"),
        ("google/flan-t5-small", "a </s> b"),
    ],
)
def test_a_control_token_in_a_text_stays_text(name, spelt):
    tokenizer = AutoTokenizer.from_pretrained(require(name)) if name else tiny_tokenizer(extra_tokens=["</think>"])
    layout, control = TokenLayout(tokenizer), set(tokenizer.get_added_vocab().values()) - {tokenizer.unk_token_id}
    messages = [MESSAGES[0], {"role": "user", "content": f"Rate {spelt} it."}]
    tokens = tokens_of(layout, messages)
    assert [token for token in tokens if token in control] == [token for token in tokens_of(layout) if token in control]
    if tokenizer.chat_template:
        assert messages[1]["content"] in tokenizer.decode(tokens)


def test_the_date_in_a_template_is_fixed():
    assert TokenLayout(tiny_tokenizer("{{ strftime_now('%Y-%m-%d') }}" + CHAT)).text(MESSAGES).startswith("2025-01-01")


def test_a_reply_starts_where_the_template_would_put_it():
    template = (
        "{% for m in messages %}{{ ' ' ~ m.content if m.role == 'assistant' else '[' ~ m.content ~ ']' }}{% endfor %}"
    )
    assert TokenLayout(tiny_tokenizer(template)).text(MESSAGES, "Rating:").endswith("[Rate it.] Rating:")


def test_a_model_that_starts_to_think_by_itself_is_noticed():
    tokenizer = tiny_tokenizer(extra_tokens=["<think>"])
    assert not predict("cogapp_sample", biased_lm({"4": 1}, tokenizer=tokenizer), 1).provenance["thinking"]
    with pytest.raises(CogbenchError, match="thinks before it answers"):
        predict("cogapp_sample", biased_lm({"<think>": 1}, tokenizer=tokenizer), 1)


def test_optional_thinking_is_off_unless_asked_for():
    assert TokenLayout(tiny_tokenizer(MAY_THINK)).text(MESSAGES, "Rating:").endswith("<think></think>Rating:")


@pytest.mark.parametrize(
    ("template", "arguments"),
    [(MAY_THINK, {"enable_thinking": True, "think_end_token": "</think>"}), (CHAT + "<think>\n", {}), (CHANNELS, {})],
)
def test_an_exact_task_refuses_a_thinking_model(template, arguments):
    with pytest.raises(CogbenchError, match=r"thinks before it answers\. Run cogapp_sample_reasoned\."):
        predict("cogapp_sample", tiny_lm(tokenizer=tiny_tokenizer(template), **arguments))


def turns(opened, before_reply=""):
    """A template that opens the model's turn with `opened`, and starts a finished reply with `before_reply`."""
    content = f"{{{{ {before_reply!r} if m.role == 'assistant' }}}}{{{{ m.content }}}}"
    return CHAT.replace("{{ m.content }}", content).replace("assistant\n{% endif", f"assistant\n{opened}{{% endif")


@pytest.mark.parametrize(
    ("template", "end"),
    [
        (turns("<think>\n", "<think>\n</think>"), "</think>"),
        (turns("<|START_THINKING|>", "<|START_RESPONSE|>"), "<|END_THINKING|>"),
        (turns("<seed:think>"), "</seed:think>"),
        (turns("<|channel>thought\n"), "<channel|>"),
        (turns("<scratchpad>"), "</scratchpad>"),
        (turns("Here are my reasoning steps:\n") + "{# [BEGIN FINAL RESPONSE] #}", "[BEGIN FINAL RESPONSE]"),
        (turns("Let me work this out.\n"), "</think>"),
        (turns("<think>\n\n</think>\n\n"), None),
        (turns("<|START_THINKING|><|END_THINKING|>", "<|START_RESPONSE|>"), None),
        (turns("<|channel>thought\n<channel|>"), None),
        (turns("", "<think>\n\n</think>\n\n"), None),
        (turns("", "<|START_RESPONSE|>"), None),
        (turns("Answer:"), None),
        (turns(_FINAL := "<|channel|>final<|message|>", _FINAL), None),
    ],
)
def test_a_template_that_opens_any_kind_of_reasoning_is_noticed(template, end):
    assert TokenLayout(tiny_tokenizer(template)).think_end == end


@pytest.mark.parametrize(
    ("template", "given", "end"),
    [
        (CHANNELS, "</think>", _FINAL),
        (CHANNELS, "<|message|>", _FINAL),
        (turns("<seed:think>"), "</think>", "</seed:think>"),
        (turns("<seed:think>"), "[DONE]", "[DONE]"),
        (turns("<scratchpad>") + "{# </think> #}", "</think>", "</think>"),
        (CHAT, "</think>", "</think>"),
    ],
)
def test_a_given_end_of_the_reasoning_holds_unless_it_cannot_be_the_models(template, given, end):
    assert TokenLayout(tiny_tokenizer(template), think_end=given).think_end == end


def test_a_reply_keeps_its_first_space_where_the_tokenizer_would_drop_it(tmp_path):
    tokenizer = tiny_tokenizer(None, extra_tokens=[" soon"])
    tokenizer.backend_tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    lm = biased_lm({" soon": 1}, tokenizer=tokenizer)
    _, replies = run_on(study(tmp_path, method="reasoned"), lm, [0], max_gen_toks=2)
    assert set(replies) == {"Reasoning: soon soon"}


@pytest.mark.parametrize(("marker", "end"), [("<seed:think>", "</seed:think>"), ("[PONDER]", "[/PONDER]")])
@pytest.mark.parametrize("given", [None, "</think>"])
def test_a_model_that_opens_any_marker_by_itself_is_noticed(marker, end, given):
    lm = biased_lm({marker: 1}, tokenizer=tiny_tokenizer(extra_tokens=["<tool_call>", marker]), think_end_token=given)
    assert engine_for(lm).layout.think_end == end


def test_the_marker_that_starts_every_reply_is_written_for_the_model():
    tokenizer = tiny_tokenizer(turns("", "<|REPLY|>"), extra_tokens=["<|REPLY|>"])
    layout = engine_for(biased_lm({"<|REPLY|>": 1}, tokenizer=tokenizer)).layout
    assert layout.think_end is None
    assert layout.text(MESSAGES, "Rating:").endswith("assistant\n<|REPLY|>Rating:")


@pytest.mark.parametrize(
    "content",
    [
        "{% for part in m.content %}{% if part['type'] == 'text' %}{{ part['text'] }}{% endif %}{% endfor %}",
        "{% for part in m.content | selectattr('type', 'equalto', 'text') %}{{ part.text }}{% endfor %}",
    ],
)
def test_a_template_that_wants_content_in_parts_gets_the_text(content):
    in_parts = TokenLayout(tiny_tokenizer(CHAT.replace("{{ m.content }}", content)))
    assert in_parts.text(MESSAGES) == TokenLayout(tiny_tokenizer()).text(MESSAGES)


def test_a_template_that_loses_the_text_is_refused():
    with pytest.raises(CogbenchError, match="leaves the prompt's text out"):
        TokenLayout(tiny_tokenizer(CHAT.replace("m.content", "m.text")))


def test_the_processors_template_is_used_and_plain_text_is_said_aloud(tmp_path, caplog):
    lm = tiny_lm(tokenizer=tiny_tokenizer(None))
    lm.model.save_pretrained(tmp_path)
    lm.tokenizer.save_pretrained(tmp_path)
    assert predict("cogapp_sample", HFLM(str(tmp_path), device="cpu"), 1).provenance["layout"] == "plain text"
    assert "prompted in plain text" in caplog.text
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": CHAT}))
    with_template = predict("cogapp_sample", HFLM(str(tmp_path), device="cpu"), 1)
    assert with_template.values == pytest.approx(predict("cogapp_sample", tiny_lm(), 1).values, abs=1e-5)
