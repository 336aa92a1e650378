"""Completions servers, and the models of lm-eval's that are reached through its public methods."""

import sys
from types import SimpleNamespace

import pytest
from lm_eval.api.model import LM
from lm_eval.models.gguf import GGUFLM
from lm_eval.models.openai_completions import LocalCompletionsAPI
from lm_eval.models.sglang_causallms import SGLangLM
from lm_eval.models.sglang_generate_API import SGLANGGENERATEAPI

from cogbench import CogbenchError, predict

from helpers import mock_servers
from helpers.models import CHANNELS, CHAT, tiny_tokenizer
from helpers.studies import CSV, study


@pytest.fixture
def completions(serve, tmp_path):
    def started(template):
        tiny_tokenizer(template).save_pretrained(tmp_path / "tokenizer")
        arguments = {"tokenizer": str(tmp_path / "tokenizer"), "tokenizer_backend": "huggingface"}
        return serve(mock_servers.Completions, LocalCompletionsAPI), arguments

    return started


def test_a_server_that_ignores_echo_is_refused(completions):
    api, arguments = completions(CHAT)
    with pytest.raises(CogbenchError, match=r"does not echo.* study_sampled"):
        api.run("exact", arguments=arguments)


def test_ratings_whose_probabilities_exceed_one_are_refused():
    class TooSure(LM):
        generate_until = loglikelihood_rolling = None

        def loglikelihood(self, requests):
            return [(-0.5, False)] * len(requests)

    with pytest.raises(CogbenchError, match=r"probability of 3\.03 in all"):
        predict("cogapp_sample", TooSure())


def test_gpt_oss_is_read_in_its_final_channel_only(completions):
    api, arguments = completions(CHANNELS)
    api.content = "<|channel|>analysis<|message|>Rating: 2. Hm.<|channel|>final<|message|>Rating: 4"
    assert api.run(arguments=arguments).values[0].tolist() == [0, 0, 0, 30, 0]
    api.refuses = {"skip_special_tokens"}
    assert not api.run(arguments=arguments).values.any()


def test_back_ends_that_cannot_follow_the_settings_name_one_that_can(api, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", SimpleNamespace())
    from lm_eval.models.litellm_llms import LiteLLMChatCompletion

    tiny_tokenizer().save_pretrained(tmp_path / "tokenizer")
    sglang = {"backend": SGLANGGENERATEAPI, "arguments": {"tokenizer": str(tmp_path / "tokenizer")}}
    cases = [{"backend": GGUFLM}, {"backend": GGUFLM, "method": "exact"}, {"backend": LiteLLMChatCompletion}, sglang]
    for case in cases:
        with pytest.raises(CogbenchError, match="Use --model local-chat-completions"):
            api.run(**case)
    assert not api.requests


def test_sglang_is_sent_one_first_token_and_no_control_token_of_a_text(tmp_path):
    """lm-eval's own class, around a stand-in for the engine, which needs a GPU."""
    lm, sent = object.__new__(SGLangLM), []

    def generate(input_ids, sampling_params, **_):
        sent.extend(zip(input_ids, sampling_params, strict=True))
        return [{"text": "Rating: 4"}] * len(input_ids)

    LM.__init__(lm)
    lm.model, lm.tokenizer = SimpleNamespace(generate=generate), tiny_tokenizer("{{ bos_token }}" + CHAT, adds_bos=True)
    vars(lm).update(add_bos_token=True, batch_size="auto", think_end_token=None, _max_length=2048)
    predict(study(tmp_path, CSV.replace("The bus", "<|end|>"), method="sampled"), lm, samples=3)
    assert {(tokens.count(0), tokens.count(2), options["top_k"]) for tokens, options in sent} == {(1, 2, -1)}
    assert lm.add_bos_token
