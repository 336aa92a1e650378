"""What is sent to an API, and its faults, on loopback mocks. Real servers have tests of their own."""

import json
import re
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from lm_eval.api.model import LM
from lm_eval.models.anthropic_llms import AnthropicChat
from lm_eval.models.gguf import GGUFLM
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI, OpenAIChatCompletion
from lm_eval.models.sglang_causallms import SGLangLM
from lm_eval.models.sglang_generate_API import SGLANGGENERATEAPI

from cogbench import CogbenchError, predict, score
from cogbench.publishing.row_names import remarks_on
from cogbench.publishing.systems import is_same_model, provenance_of

from helpers import mock_servers
from helpers.models import CHANNELS, CHAT, tiny_tokenizer
from helpers.studies import CSV, lm_eval, loopback, study, write_study, yes_no_study

TWELVE = "id,rater,text,suddenness,effort\n" + "".join(f"{i},a,Text {i},1,2\n" for i in range(12))


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-made-up")

    def started(kind, own_backend=LocalChatCompletion):
        class Api(kind):
            @staticmethod
            def run(method="sampled", csv=CSV, backend=own_backend, arguments=(), **settings):
                lm = backend(base_url=Api.address, timeout=1, **{"model": "m", **dict(arguments)})
                return predict(study(tmp_path, csv, method=method), lm, **settings)

        Api.address = servers.enter_context(loopback(Api))
        return Api

    with ExitStack() as servers:
        yield started


@pytest.fixture
def api(serve):
    return serve(mock_servers.Lenient)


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
    ("content", "arguments", "valid"),
    [
        ("<think>maybe 2</think>Rating: 4", {}, 30),
        ("<think>Rating: 4", {}, 0),
        ("Rating: 2 ◁/think▷ Rating: 4", {"think_end_token": "◁/think▷"}, 30),
        ("Rating: 4", {"think_end_token": "◁/think▷"}, 30),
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


def test_thinking_that_the_server_does_not_do_is_refused(serve):
    with pytest.raises(CogbenchError, match="show none"):
        serve(mock_servers.Anthropic, AnthropicChat).run(arguments={"enable_thinking": True})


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
    with pytest.raises(CogbenchError, match=rf"{reason}.* Run study_sampled"):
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


@pytest.fixture
def completions(serve, tmp_path):
    def started(template):
        tiny_tokenizer(template).save_pretrained(tmp_path / "tokenizer")
        arguments = {"tokenizer": str(tmp_path / "tokenizer"), "tokenizer_backend": "huggingface"}
        return serve(mock_servers.Completions, LocalCompletionsAPI), arguments

    return started


def test_a_server_that_ignores_echo_is_refused(completions):
    api, arguments = completions(CHAT)
    with pytest.raises(CogbenchError, match=r"does not echo.* _sampled"):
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
