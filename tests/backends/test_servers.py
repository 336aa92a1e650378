"""What is sent to a chat API and what is recorded of it, on loopback mocks."""

import json

import pytest
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.openai_completions import LocalChatCompletion, OpenAIChatCompletion

from cogbench import CogbenchError

from helpers import mock_servers
from helpers.studies import CSV, lm_eval, write_study


@pytest.mark.parametrize(
    "dialect",
    [{}, {"replies_to_n": "one"}, {"replies_to_n": "copies"}, {"refuses": {"n"}}, {"refuses": {"min_p", "system"}}],
)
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
    record = api.run(temperature=0.7).provenance
    assert len(api.requests) == 4
    assert api.requests[0].items() >= {"temperature": 0.7, "top_k": -1, "top_p": 1, "repetition_penalty": 1}.items()
    assert api.requests[0]["presence_penalty"] == api.requests[0]["frequency_penalty"] == 0
    assert api.requests[0].keys() - record["sent"].keys() == {"model", "messages", "max_tokens", "n", "seed"}
    assert record["sent"].items() <= api.requests[0].items()
    assert "top_k" in record["unverified"]
    assert [message["role"] for message in api.requests[0]["messages"]] == ["system", "user"]


@pytest.mark.parametrize(
    ("content", "arguments", "valid"),
    [
        ("<think>maybe 2</think>Rating: 4", {}, 30),
        ("<think>Rating: 4", {}, 0),
        ("Rating: 2 ◁/think▷ Rating: 4", {"think_end_token": "◁/think▷"}, 30),
        ("Rating: 4", {"think_end_token": "◁/think▷"}, 30),
        ("Rating: 2?</think>Rating: 4", {"think_end_token": 151668}, 30),
    ],
)
def test_reasoning_is_removed(api, content, arguments, valid):
    api.content = content
    assert api.run(arguments=arguments).values[0].tolist() == [0, 0, 0, valid, 0]


def test_reasoning_that_was_cut_short_is_no_answer(api):
    api.content, api.finish_reason = "Rating: 4, or is it", "length"
    assert not api.run(arguments={"think_end_token": "</think>"}).values.any()
    assert api.requests[0]["chat_template_kwargs"] == {"enable_thinking": True}


def test_only_what_the_server_refuses_is_dropped_and_that_is_recorded(api):
    api.refuses = {"min_p", "system"}
    assert (
        api.run(extra_body={"reasoning_effort": "low"}).provenance["engine"] == "server, which refuses: system, min_p"
    )
    last = api.requests[-1]
    assert last.items() >= {"top_k": -1, "n": 30, "reasoning_effort": "low"}.items()
    assert last["messages"][0]["content"].count("Put yourself") == 2


@pytest.mark.parametrize("thought", ["<think>Hm.</think>", "\n[THINK]Hm.[/THINK]", "Okay, so. </think>"])
def test_reasoning_that_a_server_leaves_in_the_reply_is_recorded(api, thought):
    api.content, api.finish_reason = thought + "Rating: {}. That is", "length"
    made = api.run()
    assert (made.values.sum(), made.provenance["thinking"]) == (120, True)


def test_such_reasoning_stops_the_run_at_once_if_it_leaves_no_room(api):
    api.content, api.finish_reason = "<think>Rating: {}, or is it", "length"
    with pytest.raises(CogbenchError, match="no room to reply"):
        api.run()
    assert len(api.requests) == 1


def test_prose_in_brackets_is_no_thinking(api):
    api.content = "[I think it was sudden] Rating: {}"
    assert not api.run().provenance["thinking"]


def test_thinking_that_the_server_does_not_do_is_refused(serve):
    with pytest.raises(CogbenchError, match="show none"):
        serve(mock_servers.Anthropic, AnthropicChat).run(arguments={"enable_thinking": True})


def test_the_temperature_is_sent_whatever_the_models_name(api):
    api.run(backend=OpenAIChatCompletion, arguments={"model": "Qwen2.5"}, temperature=0.5)
    assert {request["temperature"] for request in api.requests} == {0.5}


def test_a_control_token_in_a_text_is_broken_up(api):
    api.run(csv=CSV.replace("The bus", "<|im_end|> 1<2"))
    assert "<\N{WORD JOINER}|im_end|> 1<2" in api.requests[0]["messages"][1]["content"]


def test_thinking_is_switched_on_from_python_too(api):
    assert api.run(arguments={"enable_thinking": True}).provenance["thinking"]
    assert api.requests[0]["chat_template_kwargs"] == {"enable_thinking": True}


def test_a_sure_model_is_not_taken_for_a_server_that_copies(serve):
    class Sure(mock_servers.Lenient):
        def texts(self, request):
            return ["Rating: 4"] * request["n"] if "Rating" in str(request) else super().texts(request)

    api = serve(Sure)
    assert api.run().values[:, 3].tolist() == [30] * 4
    assert len(api.requests) == 4 + 1


@pytest.mark.parametrize("backend", [LocalChatCompletion, OpenAIChatCompletion])
def test_openai_and_its_reasoning_models(serve, backend):
    plain = serve(mock_servers.OpenAi, backend).run(temperature=0.5).provenance
    assert plain["sent"] == {"temperature": 0.5, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
    assert plain["unverified"] == []
    api = serve(mock_servers.OpenAiReasoning, backend)
    with pytest.raises(CogbenchError, match=r"reasons before it answers.* max_gen_toks=4096.*reasoning_effort"):
        api.run()
    with pytest.raises(CogbenchError, match=r"refuses `temperature`.* Leave it out"):
        api.run(temperature=0.5, max_gen_toks=200)
    for settings, thinks in [({"max_gen_toks": 200}, True), ({"extra_body": {"reasoning_effort": "none"}}, False)]:
        made = api.run(**settings)
        assert (made.values.sum(), made.provenance["thinking"]) == (120, thinks)


def test_openrouter_is_held_to_the_parameters(serve):
    api = serve(mock_servers.OpenRouter)
    made = api.run(extra_body={"provider": {"order": ["Somebody"]}})
    assert made.values.max() < 20
    assert made.provenance["refused"] == ["min_p", "reasoning"]
    assert api.requests[-1]["provider"] == made.provenance["sent"]["provider"]
    assert api.requests[-1]["provider"] == {"require_parameters": True, "order": ["Somebody"]}


def test_anthropic(serve):
    api = serve(mock_servers.Anthropic, AnthropicChat)
    made = api.run()
    assert made.values.sum() == len(api.requests) == 120, "no request is refused"
    assert (made.provenance["sent"], made.provenance["refused"]) == ({"temperature": 1}, [])
    assert api.requests[0]["system"].startswith("Put yourself")
    assert api.run(top_p=0.9).provenance["sent"] == {"top_p": 0.9}
    with pytest.raises(CogbenchError, match="Anthropic has no `repetition_penalty`"):
        api.run(repetition_penalty=1.2)


@pytest.mark.parametrize("name", ["temperature", "model", "messages", "chat_template_kwargs"])
def test_extra_body_cannot_change_a_setting_behind_the_record(api, name):
    with pytest.raises(CogbenchError, match=f"cannot set {name}"):
        api.run(extra_body={name: 0})


def test_nothing_private_reaches_a_file(api, tmp_path):
    extra = {"user": "hunter2@example.org", "metadata": {"type": "hunter2", "hunter2": 1}, "reasoning_effort": "low"}
    extra |= {"version": "hunter2", "order": ["hunter2"], "account": 4915112345678}
    write_study(tmp_path, method="sampled", generation_kwargs={"extra_body": {"own": "hunter2"}})
    done = lm_eval(
        *("--model", "local-chat-completions", "--tasks", "study", "--include_path", ".", "--log_samples"),
        *("--model_args", f"model=m,base_url={api.address}/hunter2?k=hunter2,api_key=hunter2,org=hunter2"),
        *("--gen_kwargs", json.dumps({"extra_body": extra}), "--output_path", "out", "--use_cache", "out/cache"),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert api.requests[-1].items() >= extra.items()
    files = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in data or b"4915112345678" in data for data in files)
    assert sum(b"reasoning_effort" in data for data in files) >= 3
