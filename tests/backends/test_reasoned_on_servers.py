"""The reasoned method on loopback mocks of APIs."""

from collections import Counter

import numpy as np
import pytest
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI

from cogbench import CogbenchError

from helpers import mock_servers
from helpers.models import CHANNELS, tiny_tokenizer

SURE_OF_4, SURE_OF_1 = {"4": 0.6, "2": 0.2}, {"1": 0.7, "2": 0.1}


class TwoMinds(mock_servers.OpenAiLogprobs):
    """Its traces lead to two distributions in turn, and mention a rating on the way."""

    def reply(self, request):
        self.tokens = [
            "Not",
            " ",
            "4",
            " buses",
            ".\n",
            "Rating",
            ":",
            " ",
            (SURE_OF_4, SURE_OF_1)[len(self.requests) % 2],
        ]
        return super().reply(request)


def test_the_probabilities_are_read_where_each_reply_gives_its_rating(serve):
    api = serve(TwoMinds)
    made = api.run("reasoned")
    assert made.values == pytest.approx(np.tile([0.4375, 0.1875, 0, 0.375, 0], (4, 1)))
    assert made.rows["valid"].tolist() == pytest.approx([3.2] * 4)
    assert [made.provenance[key] for key in ("counted_traces", "unfinished_traces", "top_logprobs")] == [0, 0, 20]
    assert [api.requests[-1][key] for key in ("temperature", "max_tokens", "logprobs")] == [1, 256, True]


def test_the_temperature_applies_to_the_rating_too(serve):
    made = serve(TwoMinds).run("reasoned", temperature=0.5)
    assert made.values[0] == pytest.approx((np.array([0, 0.1, 0, 0.9, 0]) + np.array([0.98, 0.02, 0, 0, 0])) / 2)


@pytest.mark.parametrize(
    ("kind", "attributes", "arguments"),
    [
        ("Lenient", {}, {}),
        ("Lenient", {"refuses": {"logprobs"}}, {}),
        ("Lenient", {"content": "<think>Rating: 1?</think>Rating: {}"}, {"enable_thinking": True}),
        ("Anthropic", {}, {}),
        ("OpenAiReasoning", {}, {}),
    ],
)
def test_final_answers_are_counted_without_log_probabilities(serve, kind, attributes, arguments):
    backend = AnthropicChat if kind == "Anthropic" else LocalChatCompletion
    made = serve(type("Mock", (getattr(mock_servers, kind),), attributes), backend).run("reasoned", arguments=arguments)
    assert made.values * 4 == pytest.approx((made.values * 4).round())
    assert (made.rows["valid"].tolist(), made.provenance["counted_traces"]) == ([4] * 4, 1)
    shares = made.values.cumsum(axis=1)
    assert made.rows["trace_noise"].to_numpy() == pytest.approx((shares * (1 - shares)).sum(axis=1) / 3)


def test_a_reply_that_never_comes_to_a_rating_is_invalid_on_a_chat_server(api):
    api.content, api.finish_reason = "Reasoning: The {} buses", "length"
    with pytest.raises(CogbenchError, match="valid"):
        api.run("reasoned", samples=1000)


@pytest.fixture
def gpt_oss(serve, tmp_path):
    tiny_tokenizer(CHANNELS).save_pretrained(tmp_path / "tokenizer")
    api = serve(mock_servers.Completions, LocalCompletionsAPI)
    api.content = (
        "<|channel|>analysis<|message|>Rating: 2?<|end|><|start|>assistant<|channel|>final<|message|>Rating: 4"
    )
    return api, {"tokenizer": str(tmp_path / "tokenizer"), "tokenizer_backend": "huggingface"}


def test_a_completions_server_that_cannot_echo_is_asked_to_only_once(gpt_oss):
    api, arguments = gpt_oss
    made = api.run("reasoned", arguments=arguments)
    assert made.values == pytest.approx(np.tile([0, 0, 0, 1, 0], (4, 1)))
    assert made.provenance["counted_traces"] == 1
    assert Counter(bool(request.get("echo")) for request in api.requests)[True] <= 4 * 5


def test_an_outage_is_no_reason_to_count(gpt_oss):
    api, arguments = gpt_oss
    api.refusal = lambda _, request: request.get("echo") and (503, "Busy")
    with pytest.raises(CogbenchError, match="no log-probabilities"):
        api.run("reasoned", arguments=arguments | {"max_retries": 1})
