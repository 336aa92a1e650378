"""Outages, filters and a changed model, on loopback mocks."""

import pytest
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.openai_completions import LocalChatCompletion

from cogbench import CogbenchError
from cogbench.publishing.systems import is_same_model, provenance_of

from helpers import mock_servers
from helpers.studies import TWELVE


def test_an_outage_or_another_deployment_is_not_served_from_the_cache(api, tmp_path):
    api.content = None
    with pytest.raises(CogbenchError, match="HTTP 200"):
        api.run(cache=tmp_path / "cache")
    api.content = "Rating: {}"
    assert api.run(cache=tmp_path / "cache").values.sum() == 120
    for header, requests in [({"Authorization": "Bearer another"}, 1), ({"X-Deployment": "b"}, 4)]:
        api.requests.clear()
        api.run(cache=tmp_path / "cache", arguments={"header": header})
        assert len(api.requests) == requests


@pytest.mark.parametrize(("fault", "message"), [(503, "503"), ("empty", "finish_reason.*error")])
def test_a_lasting_fault_stops_the_run_with_its_work_kept(api, fault, message):
    expected = api.run(csv=TWELVE).values
    api.faults += [*[200] * 18, *[fault] * 8]
    with pytest.raises(CogbenchError, match=message):
        api.run(csv=TWELVE)
    api.requests.clear()
    assert (api.run(csv=TWELVE, arguments={"num_concurrent": 2}).values == expected).all()
    assert len(api.requests) == 24 - 16 + 1, "one asks which model is served"


@pytest.mark.parametrize("faults", [[503] * 7, [429], [500, 503], ["slow"], ["busy"], ["empty"] * 3])
def test_passing_faults_are_retried(api, faults):
    expected = api.run().values
    api.faults += [200, *faults]
    assert (api.run().values == expected).all()
    assert not api.faults


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (401, 1)])
def test_a_lasting_fault_stops_the_run(api, status, requests):
    api.faults += [status] * 10
    with pytest.raises(CogbenchError, match=rf"situation '007'.* {status}.* Bearer \[redacted]"):
        api.run()
    assert len(api.requests) == requests


@pytest.mark.parametrize(
    ("kind", "backend", "blank"),
    [
        (mock_servers.Lenient, LocalChatCompletion, {"choices": [{"message": {"content": text}, "finish_reason": end}]})
        for text, end in [(None, "stop"), ("", "stop"), (None, "length")]
    ]
    + [(mock_servers.Anthropic, AnthropicChat, {"content": [], "stop_reason": None})],
)
@pytest.mark.parametrize("lasts", [3, 1000])
def test_an_outage_of_blank_replies_is_waited_out_or_stops_the_run(serve, kind, backend, blank, lasts):
    class Failing(kind):
        def reply(self, request):
            return blank if 2 < len(self.requests) <= 2 + lasts else super().reply(request)

    api = serve(Failing, backend)
    if lasts > 8:
        with pytest.raises(CogbenchError, match="HTTP 200"):
            api.run(samples=3)
    else:
        assert api.run(samples=3).rows[["valid", "asked"]].to_numpy().tolist() == [[3, 3]] * 4


def test_a_model_may_say_nothing_to_one_prompt(serve):
    class Shy(mock_servers.Lenient):
        def texts(self, request):
            return [""] * request["n"] if "The bus" in str(request) else super().texts(request)

    assert serve(Shy).run().rows["valid"].tolist() == [0, 0, 30, 30]


def test_two_models_behind_one_address_are_never_mixed(api, tmp_path):
    api.extras, api.content = {"model": "first.gguf"}, "Rating: 1"
    first = api.run(cache=tmp_path / "cache")
    api.extras, api.content = {"model": "second.gguf"}, "Rating: 5"
    second = api.run(cache=tmp_path / "cache")
    assert first.values[:, 0].sum() == second.values[:, 4].sum() == 120
    assert [one.provenance["served_model"] for one in (first, second)] == ["first.gguf", "second.gguf"]
    assert is_same_model(provenance_of(first), provenance_of(second)) is False


def test_a_model_that_changes_during_a_run_stops_it(serve):
    class Changing(mock_servers.Lenient):
        def reply(self, request):
            return super().reply(request) | {"model": "b" if len(self.requests) > 2 else "a"}

    with pytest.raises(CogbenchError, match="from 'a' to 'b'"):
        serve(Changing).run()


def test_a_passing_404_is_no_refusal(api):
    api.refuses = {"min_p"}
    api.faults += [200, 200, 404]
    assert api.run().provenance["refused"] == ["min_p"]


def test_a_filtered_prompt_is_a_failed_cell(api):
    api.faults += [200, 200, 200, *["content_filter"] * 5]
    assert api.run().rows["valid"].tolist() == [30, 30, 30, 0]
    api.requests.clear()
    assert api.run().rows["valid"].tolist() == [30] * 4, "a cell without any reply is not kept"
    assert len(api.requests) == 2 + 1, "the other situation is"
