"""Task YAML, `new-task` and `validate`."""

import json

import pytest

from cogbench import CogbenchError, list_tasks, load_task
from cogbench.spec.loading import group_members
from cogbench.spec.yaml_files import builtin_files

from helpers.studies import CLASS_LINE, CSV, ROOT, write_study

NEW_TASK = ["new-task", "mine", "--data", "r.csv", "--id", "id", "--text", "text"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dimensions:", "dimensons:", r"unknown key `dimensons`. Did you mean 'dimensions'"),
        ("  rater:", "  raters:", r"`columns.raters`: .* For a column of ids, write `rater`"),
        (
            "- suddenness\n- effort",
            "  effort: {reversed: true}",
            r"`dimensions.effort.reversed`. Did you mean 'reverse'",
        ),
        ("- suddenness\n- effort", "  effort: It was hard.", r"`dimensions.effort` holds keys of its own.* statement"),
        ("  max: 5", "  max: 100", r"`scale`: a scale has 2 to 11 points"),
        ("  max: 5", "  max: 2\n  labels: [False, True]", r"`scale.labels.0`: .* in quotes"),
        ("  max: 5", "  max: 5\n  max: 7", r"line 12: .* 'max' is repeated"),
        ("  max: 5", "\tmax: 5", r"line 11: this is not valid YAML"),
        ("  file: ratings.csv", "  url: http://127.0.0.1/r.csv", r"needs the file's `sha256`"),
        ("ratings.csv", "gone.csv", r"gone.csv does not exist"),
        (CLASS_LINE, "", r"lm-eval needs this line"),
        ("scale:", "method: sample\nscale:", r"`method`: .*'sampled'"),
        ("scale:", "include: study.yaml\nscale:", r"includes itself"),
        ("scale:", "profile: demo\nscale:", r"the corpus has none"),
        ("scale:", "generation_kwargs: {samples: 1}\nscale:", r"samples`: .* 2"),
    ],
)
def test_validate_names_the_file_and_the_key(tmp_path, cli, old, new, message):
    path = write_study(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SystemExit, match=message) as error:
        cli("validate", path)
    assert str(tmp_path) in str(error.value)


def test_yaml_keeps_what_was_typed(tmp_path):
    path = write_study(tmp_path, "id,rater,text,1.1,1.10\n1,a,Hm.,no,yes\n")
    text = path.read_text().replace("max: 5", "max: 2\n  labels: [No, Yes]")
    path.write_text(text.replace("- suddenness\n- effort", "  effort: {column: 1.10}"))
    assert load_task(path).survey.points.tolist() == [[1]]


def test_a_variant_needs_a_name_of_its_own(tmp_path):
    write_study(tmp_path)
    (tmp_path / "variant.yaml").write_text("include: study.yaml\nmethod: sampled\n")
    with pytest.raises(CogbenchError, match="lm-eval would skip it"):
        load_task(tmp_path / "variant.yaml")


def test_validate_describes_the_task(tmp_path, cli):
    report = cli("validate", write_study(tmp_path))
    for part in ("2 situations", "9 ratings", "1 to 3 raters", "Krippendorff", "majority", "The bus left"):
        assert part in report


def test_paths_start_at_the_file_that_names_them(tmp_path, monkeypatch):
    (tmp_path / "variants").mkdir()
    write_study(tmp_path)
    (tmp_path / "variants/own.j2").write_text("{{ text }} / {{ statement }}")
    (tmp_path / "variants/v.yaml").write_text("include: ../study.yaml\ntask: v\ntemplate: own.j2\n")
    monkeypatch.chdir(tmp_path.parent)
    (message,) = next(load_task(tmp_path / "variants/v.yaml").prompts())["messages"]
    assert message == {"role": "user", "content": "The bus left, without me. / The event was sudden or abrupt."}


def test_extending_a_builtin_task_does_not_borrow_its_name_or_label(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(f"{CLASS_LINE}extends: cogapp_sample\n")
    with pytest.raises(CogbenchError, match="`task` is missing"):
        load_task(path)
    path.write_text(f"task: mine\n{CLASS_LINE}extends: cogapp_sample\n")
    assert load_task(path).survey.fingerprint == load_task("cogapp_sample").survey.fingerprint
    assert load_task(path).spec.task_alias is None


def test_new_task_marks_unknown_statements_and_never_overwrites(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text(CSV.replace("effort", "no").replace("suddenness", "Suddenness"))
    command = [*NEW_TASK, "--dimensions", "Suddenness, no", "--scale", "0-7"]
    assert "statement for: no" in cli(*command)
    assert json.loads(cli("score", "mine.yaml", "--baseline", "uniform", "--json"))["cells"] == 4
    with pytest.raises(SystemExit, match="`statement` of: no"):
        cli("prompts", "mine.yaml")
    path = tmp_path / "mine.yaml"
    path.write_text(path.read_text().replace("FILL IN", "Es war anstrengend."))
    with pytest.raises(SystemExit, match="exists already"):
        cli(*command)
    prompts = json.loads(cli("prompts", path, "--json"))
    endings = [prompt["messages"][-1]["content"].splitlines()[-1] for prompt in prompts]
    assert endings == ["The event was sudden or abrupt.", "Es war anstrengend."] * 2


@pytest.mark.parametrize(("scale", "message"), [("1-3", "row 2: '5'"), ("seven", "such as 1-7"), ("5-1", "`reverse`")])
def test_new_task_writes_nothing_for_data_that_does_not_fit(tmp_path, cli, monkeypatch, scale, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text(CSV)
    with pytest.raises(SystemExit, match=message):
        cli(*NEW_TASK, "--dimensions", "suddenness", "--scale", scale)
    assert not (tmp_path / "mine.yaml").exists()


def test_new_task_has_a_way_past_every_error(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text(CSV.replace(",5,", ",-99,"))
    assert "Ratings: 4." in cli(*NEW_TASK, "--dimensions", "suddenness", "--scale", "1-5", "--missing=-99")
    (tmp_path / "mine.yaml").unlink()
    assert "Wrote" in cli(*NEW_TASK, "--dimensions", "suddenness", "--scale", "1-5", "--no-check")


def test_builtin_files_are_named_after_their_tasks_and_listed(cli):
    assert [load_task(name).name for name in list_tasks()] == list_tasks()
    listed = {entry["task"]: entry["description"] for entry in json.loads(cli("tasks", "--json"))}
    assert list(listed) == list(builtin_files())
    assert all(set(group_members(path)) <= set(list_tasks()) for path in builtin_files().values())
    assert all(
        "Model-labelled, not a benchmark" in text for name, text in listed.items() if name.startswith("cogapp_sample")
    )


def test_the_published_schema_is_current(cli):
    assert json.loads((ROOT / "docs/task.schema.json").read_text()) == json.loads(cli("schema"))
