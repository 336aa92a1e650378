"""The reasoned method on loopback mocks of APIs."""

from collections import Counter

import numpy as np
import pytest
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI

from cogbench import CogbenchError, predict

from helpers import mock_servers
from helpers.models import CHANNELS, tiny_tokenizer
from helpers.studies import study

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


@pytest.mark.parametrize("draft", "34")
@pytest.mark.parametrize("gap", [" ", "\n\n**"])
def test_a_rating_in_the_reasoning_is_only_a_draft(serve, draft, gap):
    api = serve(mock_servers.OpenAiLogprobs)
    api.tokens = ["Reasoning: I would rate this a ", draft, ".", gap, "Rating", ":", " ", SURE_OF_4]
    made = api.run("reasoned")
    assert made.values[0] == pytest.approx([0, 0.25, 0, 0.75, 0])
    assert [made.provenance[key] for key in ("counted_traces", "unfinished_traces")] == [0, 0]


class Thinker(mock_servers.OpenAiLogprobs):
    """It thinks whatever it is told: briefly for an odd seed, and else for 1,000 tokens, in which it changes its mind.

    Attributes:
        opened: what comes before the thinking if that is left in the text. None lists it apart, as DeepSeek does.
    """

    opened = None

    def refusal(self, request):
        return None

    def reply(self, request):
        is_brief = request.get("seed", 0) % 2 and self.is_ever_brief
        is_cut = not is_brief and request["max_tokens"] < 1000
        thought, answer = "Okay. Rating: 5. Hm", ["Rating", ":", " ", SURE_OF_1 if is_brief else SURE_OF_4]
        if self.opened is None:
            self.tokens = [thought] if is_cut else answer
        else:
            self.tokens = [self.opened + thought, *([] if is_cut else ["</think>", *answer])]
        (choice,) = super().reply(request)["choices"]
        if self.opened is None:
            choice["message"] = {
                "reasoning_content": thought,
                "content": "" if is_cut else choice["message"]["content"],
            }
            if is_cut and choice["logprobs"]:
                choice["logprobs"] = {"content": None, "reasoning_content": choice["logprobs"]["content"]}
        return {"choices": [choice | {"finish_reason": "length" if is_cut else "stop"}]}


@pytest.mark.parametrize(
    ("opened", "is_ever_brief"), [(None, True), (None, False), ("<think>", True), ("<think>", False), ("", True)]
)
def test_a_model_that_thinks_by_itself_gets_the_room_for_it(serve, opened, is_ever_brief):
    api = serve(type("Mock", (Thinker,), {"opened": opened, "is_ever_brief": is_ever_brief}))
    made = api.run("reasoned")
    recorded = [made.provenance[key] for key in ("thinking", "max_gen_toks", "unfinished_traces", "counted_traces")]
    assert recorded == [True, 4096, 0, 0]
    assert made.values == pytest.approx(api.run("reasoned", max_gen_toks=4096).values)
    assert made.values[:, 3].any()


def test_a_chosen_limit_holds_and_thinking_that_it_cuts_is_no_answer(serve):
    api = serve(type("Mock", (Thinker,), {"opened": "", "is_ever_brief": True}))
    made = api.run("reasoned", max_gen_toks=300)
    assert made.values == pytest.approx(np.tile([0.875, 0.125, 0, 0, 0], (4, 1)))
    assert (made.provenance["max_gen_toks"], made.provenance["thinking"]) == (300, True)


@pytest.mark.parametrize("default", ["none", "medium"])
@pytest.mark.parametrize(("effort", "counted"), [("low", 1), ("none", 0)])
def test_log_probabilities_may_depend_on_the_reasoning_effort(serve, default, effort, counted):
    class OnlyWithoutReasoning(mock_servers.OpenAiLogprobs):
        def refusal(self, request):
            reasons = request.get("reasoning_effort", default) != "none"
            return (400, "Unsupported") if reasons and "logprobs" in request else super().refusal(request)

    made = serve(OnlyWithoutReasoning).run("reasoned", extra_body={"reasoning_effort": effort})
    assert made.provenance["counted_traces"] == counted


def test_the_shares_are_of_the_whole_run_when_it_was_stopped_and_went_on(serve, tmp_path):
    class Moody(mock_servers.OpenAiLogprobs):
        def reply(self, request):
            return super().reply(request | ({"logprobs": False} if "Text 0" in str(request) else {}))

    rows = [f"{i},{rater},Text {i},3" for i in range(20) for rater in "ab"]
    task = study(tmp_path, "\n".join(["id,rater,text,effort", *rows]), method="reasoned", dimensions=["effort"])
    lm = LocalChatCompletion(base_url=serve(Moody).address, model="m")
    assert predict(task, lm, 2, cache=tmp_path / "cache").provenance["counted_traces"] == 0.5
    assert predict(task, lm, cache=tmp_path / "cache").provenance["counted_traces"] == 0.05
    assert predict(task, lm).provenance["counted_traces"] == 0.05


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
