"""Through lm-eval: its real command, and its evaluator in this process."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from lm_eval import evaluate, simple_evaluate
from lm_eval.tasks import TaskManager
from lm_eval.utils import make_table

from cogbench import CogbenchError, Predictions, load_task, predict
from cogbench.harness.closing_words import next_command
from cogbench.internals.lm_eval import Invocation
from cogbench.resources import TASK_CONFIGS
from cogbench.secrets import allowed

from helpers.models import biased_lm, tiny_lm
from helpers.studies import ROOT, lm_eval, write_study

SHOWN = ["wasserstein", "mean_mae", "var_mae", "wasserstein_tuned", "mean_mae_tuned", "var_mae_tuned", "cramer"]


def manager(*folders):
    """Without lm-eval's own tasks, which take seconds to index."""
    return TaskManager(include_path=[TASK_CONFIGS, *folders], include_defaults=False)


def run(task, lm, *folders, **options):
    return simple_evaluate(lm, tasks=[task], task_manager=manager(*folders), **options)


def test_the_stock_command(tmp_path, tiny_folder):
    (tmp_path / "elsewhere").mkdir()
    own = write_study(tmp_path / "elsewhere", method="pairrank")
    (tmp_path / "ratings.csv").write_text("Not the study's file.")
    done = lm_eval(
        *("--tasks", f"cogapp_sample,{own.relative_to(tmp_path)}", "--model", "hf", "--limit", 6, "--seed", 5),
        *("--model_args", f"pretrained={tiny_folder},token=hunter2", "--gen_kwargs", "temperature=0.5,samples=3"),
        *("--output_path", "out", "--log_samples"),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert "model-labelled, not a benchmark" in done.stdout
    assert "42/42" in done.stderr, "progress is shown"
    rows = {
        cells[5]: cells[6:10] for line in done.stdout.splitlines() if len(cells := line.replace(" ", "").split("|")) > 9
    }
    assert {rows[name][0] for name in SHOWN} == {"↓"}
    assert {rows[name][0] for name in ("skill", "worth_raters", "mean_correlation", "valid_rate")} == {"↑"}

    (results,) = (json.loads(path.read_text()) for path in tmp_path.glob("out/*/results_*.json"))
    (stored,) = tmp_path.glob("out/*/predictions_cogapp_sample_*.parquet")
    scores = load_task("cogapp_sample").score(stored)
    assert scores["partial"]
    for key in (*SHOWN, *(f"{name}_stderr" for name in SHOWN)):
        assert results["results"]["cogapp_sample"][f"{key},none"] == scores[key] > 0
    table, _, closing = done.stdout.rpartition("|")
    assert "kappa" not in table.partition("|study")[0] and "do_sample=True" not in done.stderr
    task = load_task("cogapp_sample")
    prior = task.score(task.baseline("prior").about(task.survey.situations.index[:6]))
    lead, line, *_ = closing.partition("cogapp_sample:\n")[2].splitlines()
    assert f"worth about {scores['worth_raters']:.1f} raters" in lead
    assert ("show no signal" in closing) == (scores["cramer_remaining"] >= prior["cramer"])
    assert f"is {scores['cramer']:.4f}" in line and f"has {prior['cramer']:.4f}" in line
    assert "skill is negative" in closing and "valid_rate" in closing and "partial run, on 6 situations" in closing
    assert f"Next: cogbench report cogapp_sample {stored.relative_to(tmp_path)}" in closing
    recorded = Predictions.load(next(tmp_path.glob("out/*/predictions_study_*"))).provenance
    assert (recorded["temperature"], recorded["samples"], recorded["seed"]) == (0.5, 3, 5)
    assert recorded.items() <= results["configs"]["study"]["cogbench"].items()
    assert "Ranking: " in next(tmp_path.glob("out/*/samples_study_*")).read_text()
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("out/*/*"))


def test_a_users_error_has_no_traceback(tmp_path):
    write_study(tmp_path, scale={"min": 1, "max": 4})
    done = lm_eval("--tasks", "study", "--include_path", tmp_path, "--model", "dummy", cwd=tmp_path.parent)
    assert done.returncode == 1
    assert "row 2: '5'" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_temperature_is_applied_after_the_run():
    lm, task = tiny_lm(), load_task("cogapp_sample")
    cold, plain = (run(task.name, lm, gen_kwargs={"temperature": t})["results"][task.name] for t in (0.25, 1))
    assert cold["wasserstein,none"] != plain["wasserstein,none"]
    assert cold["wasserstein_tuned,none"] == plain["wasserstein_tuned,none"]


def test_undefined_figures_are_null_and_the_table_still_prints():
    results = run("cogapp_sample_demo_traits", tiny_lm(), limit=1)
    assert results["results"]["cogapp_sample_demo_traits"]["wasserstein_tuned,none"] is None
    assert "profile_gain" in make_table(results)


@pytest.mark.parametrize("method", ["exact", "avgconf"])
def test_caches_never_give_stale_answers(tmp_path, monkeypatch, method):
    monkeypatch.setattr("lm_eval.caching.cache.PATH", str(tmp_path / "requests"))
    write_study(tmp_path, method=method, template="own.j2")
    lm, seen = tiny_lm(), set()
    for words, temperature in [("Rate:", 1), ("Rate:", 0.5), ("Judge:", 0.5)]:
        (tmp_path / "own.j2").write_text(words + "{{ text }} {{ statement }} {{ answer_format }}")
        options = {"gen_kwargs": {"temperature": temperature}}
        cached = run("study", lm, tmp_path, use_cache=str(tmp_path / "cache"), cache_requests=True, **options)
        assert cached["results"] == run("study", lm, tmp_path, **options)["results"]
        seen.add(cached["results"]["study"]["cramer,none"])
    assert len(seen) == 3


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("group", "members"),
    [
        ("cogapp", "envent fge covidet"),
        ("cogapp_paper", "envent fge_paper covidet"),
        ("cogapp_profiles", "envent envent_demo envent_traits envent_demo_traits"),
        ("cogapp_calibration", "envent envent_avgconf envent_pairrank"),
    ],
)
def test_groups_print_their_tasks_and_no_mean(group, members):
    results = run(group, tiny_lm(), limit=1, gen_kwargs={"samples": 2})
    assert results["group_subtasks"][group] == [f"cogapp_{member}" for member in members.split()]
    assert not any(key.endswith(",none") for key in results["results"].get(group, {}))
    assert make_table(results).count("|cramer ") == len(members.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gen_kwargs": {"temprature": 1}}, "Did you mean 'temperature'"),
        ({"gen_kwargs": {"samples": 1}}, "greater than or equal to 2"),
        ({"gen_kwargs": {"top_k": 5}}, "applies to sampled replies only"),
        ({"system_instruction": "Be brief."}, "its own system message"),
    ],
)
def test_options_that_cannot_take_effect_are_refused(options, message):
    with pytest.raises(CogbenchError, match=message):
        run("cogapp_sample", tiny_lm(), **options)


@pytest.mark.parametrize(("limit", "message"), [(1, "No cell .* has a valid reply"), (12, "None of the first .* 'xx'")])
def test_a_run_without_a_valid_reply_is_an_error(limit, message):
    with pytest.raises(CogbenchError, match=message):
        run("cogapp_sample_sampled", biased_lm({"x": 1}), limit=limit, gen_kwargs={"max_gen_toks": 2})


def test_only_harmless_parameters_are_recorded():
    public = {"tokenizer": "gpt2", "think_end_token": "</think>", "add_bos_token": True, "max_gen_toks": 5}
    private = {"api_key": 53, "user": "s3", "header": {"X": "s3"}, "tags": [{"s3@x.org": 1}], "odd": b"s3"}
    assert allowed(public) == public
    assert "3" not in str(allowed(private))
    assert allowed({"base_url": "https://me:s3@host:80/s3/v1?key=s3"}) == {"base_url": "https://host:80"}


def test_a_run_without_an_output_path_keeps_its_predictions_and_says_where(runs_folder, caplog):
    results = run("cogapp_sample", tiny_lm(), limit=2)
    (path,) = (path for path in runs_folder.rglob("*") if path.is_file())
    assert load_task("cogapp_sample").score(path)["cramer"] == results["results"]["cogapp_sample"]["cramer,none"]
    assert str(path) in caplog.text


def test_a_seed_in_the_metadata_is_not_the_runs_seed(tmp_path):
    path = write_study(tmp_path, method="avgconf", generation_kwargs={"seed": 5, "samples": 2}, metadata={"seed": 9})
    lm = tiny_lm()
    assert (
        run("study", lm, tmp_path)["configs"]["study"]["cogbench"]["seed"] == predict(path, lm).provenance["seed"] == 5
    )


def test_the_inner_evaluate_logs_samples():
    samples = evaluate(tiny_lm(), manager().load(["cogapp_sample"]), limit=1, log_samples=True)["samples"]
    assert len(json.loads(samples["cogapp_sample"][0]["resps"][0][0])) == 7


@pytest.mark.corpora
def test_weights_and_biases_takes_a_groups_table_and_samples(tmp_path):
    from lm_eval.loggers import WandbLogger

    results = run("cogapp", tiny_lm(), limit=1, log_samples=True)
    samples, logger = results.pop("samples"), WandbLogger({"mode": "offline", "dir": str(tmp_path)})
    logger.post_init(results)
    logger.log_eval_result()
    logger.log_eval_samples(samples)
    logger.run.finish()
    tables = {path.name.partition("_eval_results")[0] for path in tmp_path.rglob("*eval_results*.table.json")}
    assert {"cogapp_envent", "cogapp_fge", "cogapp_covidet"} < tables


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [(["cogapp_sample", "cogapp"], True), (["cogapp_sample", "theirs"], False), (["mixed"], False), ([], False)],
)
def test_a_models_defaults_change_only_for_cogbenchs_tasks(tmp_path, monkeypatch, tasks, expected):
    (tmp_path / "theirs.yaml").write_text("task: theirs\ndataset_path: json")
    (tmp_path / "mixed.yaml").write_text("group: mixed\ntask: [cogapp_sample, {task: theirs}]")
    invocation = replace(Invocation.current(), tasks=tasks, task_index=manager(tmp_path).task_index)
    assert invocation.runs_only("AppraisalTask") == expected


def test_a_task_file_full_of_aliases_is_refused_before_lm_eval_expands_it(tmp_path):
    done = lm_eval("--tasks", ROOT / "tests/inputs/studies/alias.yaml", "--model", "dummy", cwd=tmp_path)
    assert done.stderr.startswith("cogbench: ") or "\ncogbench: " in done.stderr
    assert "alias.yaml" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("others", [[], [{"task": "not_ours"}]])
def test_advice_on_chat_templates_is_silenced_only_for_our_tasks(caplog, others):
    with pytest.raises(Exception, match="no-such-backend"):
        tasks = ["cogapp_sample", *others]
        simple_evaluate(
            "no-such-backend", {"pretrained": "HuggingFaceTB/SmolLM2-135M-Instruct"}, tasks, task_manager=manager()
        )
    assert ("apply_chat_template" in caplog.text) == bool(others)


def test_a_task_file_in_capitals_is_found(tmp_path):
    path = write_study(tmp_path).rename(tmp_path / "Study.YAML")
    assert "study" in manager(tmp_path).task_index
    assert [config["task"] for config in manager().match_tasks([str(path)])] == ["study"]


def test_a_task_of_a_group_is_reported_with_its_group():
    task, path = load_task("cogapp_fge_reversed"), Path("out/model/run.parquet")
    assert next_command(task, path, ["cogapp", "cogapp_robustness"]) == "cogbench report cogapp_robustness out/model"
    assert next_command(task, path, ["cogapp", task.name]) == f"cogbench report {task.name} {path}"
