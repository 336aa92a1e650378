"""The exact method on a chat API, and what a run will cost, on loopback mocks."""

import re

import numpy as np
import pytest
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.openai_completions import LocalChatCompletion

from cogbench import CogbenchError, predict, score
from cogbench.publishing.row_names import remarks_on
from cogbench.publishing.systems import provenance_of

from helpers import mock_servers
from helpers.studies import TWELVE, mixed_study, mixed_table, study, yes_no_study


@pytest.fixture
def exact(serve):
    return serve(mock_servers.OpenAiLogprobs)


CHANCES = mock_servers.OpenAiLogprobs.tokens[-1]
SHARES = np.array([CHANCES[rating] for rating in "12345"]) / 0.9


@pytest.mark.parametrize(
    "tokens",
    [
        ["Rating", ":", " ", CHANCES],
        ["**", "Rating", ":**", {f" {rating}": chance for rating, chance in CHANCES.items()}],
        [CHANCES],
        ["Sure", "!", " From", " ", "1", " to", " ", "5", ":\n", "Rating", ":", " ", CHANCES, "/", "5"],
        ["I", " see", " ", "4", " signs", ".\n", "Rating", ":", " ", CHANCES],
    ],
)
def test_exact_reads_the_token_where_the_reply_gives_its_rating(exact, tokens):
    exact.tokens = tokens
    made = exact.run("exact", extra_body={"reasoning_effort": "none"})
    assert made.values == pytest.approx(np.tile(SHARES, (4, 1)))
    assert made.rows["valid"].tolist() == pytest.approx([0.9] * 4)
    asked = [request for request in exact.requests if "Rating" in str(request)]
    assert [request["reasoning_effort"] for request in asked] == ["none"] * 4
    assert (provenance_of(made).top_logprobs, provenance_of(made).unseen_mass) == (20, 0)


@pytest.mark.parametrize("method", ["exact", "reasoned"])
@pytest.mark.parametrize("end", ["<turn|>", "<seed:eos>", "[|endofturn|]", "<|im_end|>"])
def test_the_token_that_ends_the_turn_is_no_part_of_the_reply(serve, method, end):
    class ListsTheEnd(mock_servers.OpenAiLogprobs):
        tokens = (*mock_servers.OpenAiLogprobs.tokens, end)

        def reply(self, request):
            body = super().reply(request)
            body["choices"][0]["message"]["content"] = "Rating: 4"
            return body

    assert serve(ListsTheEnd).run(method).values == pytest.approx(np.tile(SHARES, (4, 1)))


def test_a_rating_outside_the_top_20_is_in_the_record_and_the_row(serve, tmp_path):
    class Late(mock_servers.OpenAiLogprobs):
        def reply(self, request):
            if "Text 11" in str(request):
                self.tokens = [CHANCES | {"5": 0.001, "3": 0.001}]
            return super().reply(request)

    made = serve(Late).run("exact", csv=TWELVE)
    assert made.values[-1] == pytest.approx(np.array([0.1, 0.25, 0, 0.5, 0]) / 0.85)
    row = remarks_on(provenance_of(made), study(tmp_path).spec)
    assert (row["settings"]["top_logprobs"], row["notes"]) == (20, ["unseen_mass=0.004"])


def test_exact_reads_yes_and_no_and_refuses_ratings_that_may_be_several_tokens(exact, tmp_path):
    lm, exact.tokens = LocalChatCompletion(base_url=exact.address, model="m"), [{"Yes": 0.5, "No": 0.2, "yes": 0.1}]
    task = yes_no_study(tmp_path, np.ones((1, 2, 3), int))
    assert predict(task, lm).values[0] == pytest.approx([0.25, 0.75])
    for scale in ({"min": 1, "max": 10}, {"min": -1, "max": 5}):
        with pytest.raises(CogbenchError, match=r"more than one token. Run study_sampled"):
            predict(study(tmp_path, scale=scale), lm)


def test_each_question_is_read_on_its_own_options_and_choices_are_refused(serve, tmp_path):
    class ByQuestion(mock_servers.OpenAiLogprobs):
        def reply(self, request):
            self.tokens = ["Answer", ":", " ", {"Yes": 0.6, "No": 0.2} if "blame" in str(request) else CHANCES]
            return super().reply(request)

    server, table = serve(ByQuestion), mixed_table(2)
    lm = LocalChatCompletion(base_url=server.address, model="m")
    for method in ("exact", "reasoned"):
        made = predict(mixed_study(tmp_path, table, ["blame", "intensity"], method=method), lm)
        assert made.values == pytest.approx(np.tile([[0.25, 0.75, 0, 0, 0], SHARES], (2, 1)))
    server.requests.clear()
    with pytest.raises(CogbenchError, match=r'"sad" may be more than one token. Run study_sampled'):
        predict(mixed_study(tmp_path, table), lm)
    assert "Story" not in str(server.requests)


@pytest.mark.parametrize(
    ("kind", "attributes", "reason"),
    [
        ("Lenient", {}, "no log-probabilities"),
        ("Lenient", {"refuses": {"logprobs"}}, "no log-probabilities"),
        ("Anthropic", {}, "no log-probabilities"),
        ("OpenAiReasoning", {}, "thinks before it answers"),
        ("OpenAiLogprobs", {"tokens": ["<think>", "Hm"]}, "thinks before it answers"),
        ("OpenAiLogprobs", {"follows_temperature": True}, "not the model's own"),
        ("OpenAiLogprobs", {"tokens": [{"4": 20.0}]}, "not the model's own"),
    ],
)
def test_exact_is_refused_before_any_prompt_is_sent(serve, kind, attributes, reason):
    backend = AnthropicChat if kind == "Anthropic" else LocalChatCompletion
    api = serve(type("Mock", (getattr(mock_servers, kind),), attributes), backend)
    other = "reasoned" if "thinks" in reason else "sampled"
    with pytest.raises(CogbenchError, match=rf"{reason}.* Run study_{other}"):
        api.run("exact")
    assert "Rating" not in str(api.requests)


def test_exact_stops_if_no_first_reply_has_a_rating(exact):
    exact.tokens = ["Let", " me", " see"]
    with pytest.raises(CogbenchError, match=r"such as .Let me see.* Run study_sampled"):
        exact.run("exact", csv=TWELVE)
    assert sum("Rating" in str(request) for request in exact.requests) == 16


def test_exact_goes_on_after_faults_as_sampling_does(exact, tmp_path):
    expected = exact.run("exact", csv=TWELVE).values
    first_checks = len(exact.requests) - 24
    exact.faults += [*[200] * first_checks, 429, "empty", *[200] * 15, "content_filter", *[503] * 8]
    with pytest.raises(CogbenchError, match="503"):
        exact.run("exact", csv=TWELVE)
    exact.requests.clear()
    first_checks += 1  # With stored work, the server is first asked for its model's name.
    exact.faults += [*[200] * first_checks, "content_filter"]
    assert score(study(tmp_path, TWELVE), exact.run("exact", csv=TWELVE))["failed_cells"] == 1
    assert len(exact.requests) - first_checks == 24 - 14, "the filtered cell's situation was not kept"
    assert (exact.run("exact", csv=TWELVE, arguments={"num_concurrent": 3}).values == expected).all()


@pytest.mark.parametrize(("method", "output"), [("exact", "128"), ("sampled", "3,840")])
def test_the_cost_comes_before_the_first_request_and_from_a_command(exact, method, output, cli, caplog, tmp_path):
    exact.faults += [401]
    with pytest.raises(CogbenchError, match="401"):
        exact.run(method)
    shown = cli("cost", tmp_path / "study.yaml").strip()
    assert shown in caplog.text
    assert re.search(rf" 4 requests, an estimated [789]\d0 input tokens, at most {output} output tokens", shown)
    assert ("120 requests" in shown) == (method == "sampled")
