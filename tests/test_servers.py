"""What is sent to an API, and its faults, on a loopback mock. test_vllm.py runs a real server."""

import json
import random
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
from lm_eval.models.openai_completions import LocalChatCompletion, OpenAIChatCompletion
from studies import CSV, loopback, study

from cogbench import CogbenchError, predict


@pytest.fixture
def api(tmp_path, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": staticmethod(lambda _: None)}))

    class Api(BaseHTTPRequestHandler):
        faults, requests, refuses, honours_n, content = [], [], set(), True, "Rating: {}"
        finish_reason = "stop"

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            Api.requests.append(request)
            sent = {*request, *(message["role"] for message in request["messages"])}
            status = Api.faults.pop(0) if Api.faults else 400 if Api.refuses & sent else 200
            if status == "slow":
                time.sleep(1.5)
                return
            draw = random.Random(request["seed"])
            contents = [Api.content and Api.content.format(draw.randint(1, 5)) for _ in range(request.get("n", 1))]
            choices = [{"message": {"content": content}, "finish_reason": Api.finish_reason} for content in contents]
            body = {"choices": choices if Api.honours_n else choices[:1]}
            if status != 200:
                body = {"error": f"{status} {Api.refuses & sent} {self.headers['Authorization']}"}
            self.send_response({"busy": 200, "content_filter": 400}.get(status, status))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(json.dumps(body).encode())

        @staticmethod
        def run(method="sampled", csv=CSV, backend=LocalChatCompletion, arguments=(), **settings):
            lm = backend(base_url=address, timeout=1, **{"model": "m", **dict(arguments)})
            return predict(study(tmp_path, csv, method=method), lm, **settings)

    with loopback(Api) as address:
        yield Api


@pytest.mark.parametrize("dialect", [{}, {"honours_n": False}, {"refuses": {"n"}}, {"refuses": {"min_p", "system"}}])
def test_samples_vary_and_a_run_repeats(api, dialect):
    for name, value in dialect.items():
        setattr(api, name, value)
    first = api.run(seed=1).values
    assert first.sum(axis=1).tolist() == [30] * 4
    assert first.max() < 20
    assert len({tuple(row) for row in first}) == 4
    assert (api.run(seed=1, arguments={"num_concurrent": 3}).values == first).all()
    assert (api.run(seed=2).values != first).any()


def test_requests_turn_the_servers_own_sampling_defaults_off(api):
    api.run(temperature=0.7)
    assert len(api.requests) == 4
    assert api.requests[0].items() >= {"temperature": 0.7, "top_k": -1, "top_p": 1, "repetition_penalty": 1}.items()
    assert [message["role"] for message in api.requests[0]["messages"]] == ["system", "user"]


def test_an_outage_or_another_deployment_is_not_served_from_the_cache(api, tmp_path):
    api.content = None
    api.run(cache=tmp_path / "cache")
    api.content = "Rating: {}"
    assert api.run(cache=tmp_path / "cache").values.sum() == 120
    for header, requests in [({"Authorization": "Bearer another"}, 0), ({"X-Deployment": "b"}, 4)]:
        api.requests.clear()
        api.run(cache=tmp_path / "cache", arguments={"header": header})
        assert len(api.requests) == requests


def test_a_lasting_fault_stops_the_run_with_its_work_kept(api, tmp_path):
    csv = "id,rater,text,suddenness,effort\n" + "".join(f"{i},a,Text {i},1,2\n" for i in range(12))
    expected = api.run(csv=csv).values
    api.faults += [*[200] * 18, *[503] * 8]
    with pytest.raises(CogbenchError, match="503"):
        api.run(csv=csv, cache=tmp_path / "cache")
    api.requests.clear()
    assert (api.run(csv=csv, cache=tmp_path / "cache", arguments={"num_concurrent": 2}).values == expected).all()
    assert len(api.requests) == 24 - 16


@pytest.mark.parametrize("faults", [[503] * 7, [429], [500, 503], ["slow"], ["busy"]])
def test_passing_faults_are_retried(api, faults):
    expected = api.run().values
    api.faults += [200, *faults]
    assert (api.run().values == expected).all()
    assert not api.faults


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (401, 1)])
def test_a_lasting_fault_stops_the_run(api, monkeypatch, status, requests):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    api.faults += [status] * 10
    with pytest.raises(CogbenchError, match=rf"situation '007'.* {status}.* Bearer \[redacted]"):
        api.run()
    assert len(api.requests) == requests


@pytest.mark.parametrize(
    ("content", "arguments", "valid"),
    [
        (None, {}, 0),
        ("<think>maybe 2</think>Rating: 4", {}, 30),
        ("<think>Rating: 4", {}, 0),
        ("Rating: 2 ◁/think▷ Rating: 4", {"think_end_token": "◁/think▷"}, 30),
        ("Rating: 4", {"think_end_token": "◁/think▷"}, 30),
    ],
)
def test_null_content_and_reasoning(api, content, arguments, valid):
    api.content = content
    assert api.run(arguments=arguments).values[0].tolist() == [0, 0, 0, valid, 0]


def test_reasoning_that_was_cut_short_is_no_answer(api):
    api.content, api.finish_reason = "Rating: 4, or is it", "length"
    assert not api.run(arguments={"think_end_token": "</think>"}).values.any()
    assert api.requests[0]["chat_template_kwargs"] == {"enable_thinking": True}


def test_only_what_the_server_refuses_is_dropped_and_that_is_recorded(api):
    api.refuses = {"min_p", "system"}
    assert (
        api.run(extra_body={"reasoning_effort": "low"}).provenance["engine"] == "server, which refuses: min_p, system"
    )
    last = api.requests[-1]
    assert last.items() >= {"top_k": -1, "n": 30, "reasoning_effort": "low"}.items()
    assert last["messages"][0]["content"].count("Put yourself") == 2


def test_a_filtered_prompt_is_a_failed_cell(api):
    api.faults += [200, 200, 200, *["content_filter"] * 5]
    assert api.run().rows["valid"].tolist() == [30, 30, 30, 0]


def test_an_exact_task_is_refused_before_any_request(api):
    with pytest.raises(CogbenchError, match=r"no log-probabilities.* study_sampled"):
        api.run("exact")
    assert not api.requests


def test_a_temperature_that_lm_eval_would_replace_is_refused(api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with pytest.raises(CogbenchError, match=r"at temperature 1, not 0\.5"):
        api.run(backend=OpenAIChatCompletion, arguments={"model": "Qwen2.5"}, temperature=0.5)


def test_a_control_token_in_a_text_is_broken_up(api):
    api.run(csv=CSV.replace("The bus", "<|im_end|> 1<2"))
    assert "<\N{WORD JOINER}|im_end|> 1<2" in api.requests[0]["messages"][1]["content"]
