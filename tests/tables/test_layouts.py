"""An export gives the ratings of its tidy table, from YAML alone, or an error that names the cause."""

import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cogbench import CogbenchError
from cogbench.tables import inner_values, json_tables, limits, wide

from helpers import exports
from helpers.exports import LABELS, LAYOUTS, TIDY_COLUMNS, WITH_TEXTS, counts_in, counts_of, task_of, write_layout

TIDY = exports.tidy()
WIDE = exports.wide(TIDY)
WIDE_KEYS = f'ratings: {{file: r.csv, wide: "{{id}}_{{question}}"}}\n{WITH_TEXTS}{TIDY_COLUMNS}'


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_tidy_ratings(tmp_path, name):
    task = write_layout(tmp_path, name, TIDY)
    assert counts_in(task) == counts_of(TIDY)
    raters = task.survey.responses["rater"].str.removesuffix(".csv")
    assert raters.nunique() == 4
    if name != "qualtrics.csv":  # Its raters are the rows' numbers.
        assert raters.tolist() == TIDY["rater"].tolist()
        assert (task.survey.points + 1).tolist() == TIDY[["sudden", "fair"]].to_numpy().tolist()


def wide_task(folder, frame, keys=WIDE_KEYS):
    frame.to_csv(folder / "r.csv", index=False)
    exports.write_texts(folder)
    return task_of(folder, keys)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    pattern=st.sampled_from(["{id}_{question}", "{question}.{id}", "A{id}_{question}", "{question}({id})"]),
    order=st.permutations(range(7)),
    unseen=st.sets(st.integers(0, 11), max_size=3),
    seed=st.integers(0, 99),
)
def test_wide_columns_in_any_order_and_situations_that_a_rater_did_not_see(tmp_path, pattern, order, unseen, seed):
    table = exports.tidy(seed).drop(index=unseen)
    task = wide_task(
        tmp_path, exports.wide(table, pattern).iloc[:, order], WIDE_KEYS.replace("{id}_{question}", pattern)
    )
    assert counts_in(task) == counts_of(table)


def test_wide_columns_without_a_pattern(tmp_path):
    named = {story: {name: f"Q{story}{name[0]}" for name in exports.QUESTIONS} for story in exports.TEXTS}
    keys = f"ratings: {{file: r.csv, wide: {named}}}\n"
    keys += "texts: {file: texts.csv, id: id}\ncolumns: {id: (key), text: text}"
    frame = WIDE.rename(columns=lambda name: f"Q{name[0]}{name[2]}")
    assert counts_in(wide_task(tmp_path, frame, keys)) == counts_of(TIDY)
    with pytest.raises(CogbenchError, match="no column 'Q2f'"):
        _ = wide_task(tmp_path, frame.drop(columns="Q2f"), keys).survey


def test_columns_that_only_look_like_a_situations(tmp_path):
    """A mood before the study is no rating, and 1_very_sudden is another question."""
    frame = WIDE.assign(sudden=1, **{"1_very_sudden": 2, "partner_age": 9, "age": 30})
    task = wide_task(tmp_path, frame, WIDE_KEYS.replace("rater: rater", "rater: rater, profile: [age]"))
    assert counts_in(task) == counts_of(TIDY)
    assert set(task.survey.profiles["age"]) == {"30"}


def test_each_group_may_name_its_own_situation(tmp_path):
    """As when each participant's loop draws its stories at random."""
    frame = WIDE.assign(**{f"{story}_text": text for story, text in exports.TEXTS.items()})
    keys = 'ratings: {file: r.csv, wide: "{slot}_{question}"}\ncolumns: {id: text, text: text, rater: rater}'
    assert counts_in(wide_task(tmp_path, frame, keys)) == counts_of(TIDY)


def test_a_participants_id_is_not_taken_for_a_situations(tmp_path):
    with pytest.raises(CogbenchError, match="makes the column 'story'"):
        _ = wide_task(tmp_path, WIDE.assign(id=[1, 2, 3, 1]), WIDE_KEYS.replace("{id}_", "{story}_")).survey


def test_a_question_that_one_situation_lacks_is_reported(tmp_path):
    survey = wide_task(tmp_path, WIDE.drop(columns="2_fair")).survey
    assert survey.rated.tolist() == [[True, True], [True, False], [True, True]]
    assert "2_fair" in survey.notes[0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (WIDE.rename(columns={"2_sudden": "2_suden"}), "no column '2_sudden', but it has '2_suden'"),
        (WIDE.rename(columns={"2_sudden": "1_sudden"}), "two columns named '1_sudden'"),
        (WIDE.rename(columns=lambda name: name.replace("_", ".")), "Correct `ratings.wide`"),
        (WIDE.assign(**{"3_fair": [1, 9, 1, 1]}), "row 3, id '3': '9' in column 'fair'"),
        (WIDE.assign(**{"4_fair": 1, "4_sudden": 1}), "the id '4' has no text"),
        (WIDE.assign(rater="ann"), "rater 'ann' rates '1' again"),
    ],
)
def test_slips_in_a_wide_table(tmp_path, frame, message):
    with pytest.raises(CogbenchError, match=message):
        _ = wide_task(tmp_path, frame).survey


def test_trials_of_several_kinds_make_one_response(tmp_path):
    session = []
    for row in TIDY.itertuples():
        about = {"id": row.id, "text": row.text, "rater": row.rater}
        session += [about | {"task": name, "response": getattr(row, name)} for name in exports.QUESTIONS]
    session += [{"rater": rater, "response": {"age": age}} for rater, age in exports.AGES.items()]
    exports.write_trials(tmp_path / "r.csv", session)
    dimensions = {name: {"column": "response", "where": {"task": name}} for name in exports.QUESTIONS}
    columns = TIDY_COLUMNS.replace("}", ", profile: {age: response.age}}")
    task = task_of(tmp_path, f"ratings: {{file: r.csv}}\n{columns}\ndimensions: {dimensions}")
    assert counts_in(task) == counts_of(TIDY)
    assert task.survey.profiles["age"].tolist() == [str(exports.AGES[rater]) for rater in TIDY["rater"]]


def json_task(folder, text, own_keys, columns=TIDY_COLUMNS):
    (folder / "r.json").write_text(text if isinstance(text, str) else json.dumps(text))
    return task_of(folder, f"ratings: {{file: r.json, {own_keys}}}\n{columns}\ndimensions: [fair]")


ONE = {"id": "a", "text": "I won."}


@pytest.mark.parametrize(
    ("value", "keys", "message"),
    [
        ({"a": ONE, "b": ONE}, "", r'keys a, b\. If those are ids, set `ratings.records` to "\{id\}"'),
        ('{"a": {"fair": 1}, "a": {"fair": 2}}', "records: {id}", "the key 'a' stands twice"),
        ([ONE | {"notes": []}], "records: note", "row 1 is not an object with 'note'.* Did you mean 'notes'"),
        ([ONE | {"by": [{"rater": "x", "fair": 1}, {"rater": "y", "fair": 9}]}], "records: by", "row 1, by 2: '9'"),
        ([ONE | {"by": [{"id": 7, "rater": "x", "fair": 1}]}], "records: by", "`by.id` for the inner.* `outer.id`"),
        ([ONE | {"fair": 1, "by": [{"rater": "x"}, {"rater": "y"}]}], "records: by", "no 'fair' of its own"),
        ([ONE | {"rater": "x", "fair": [1, 2]}], "", "holds several values.* `ratings.explode`"),
        ([ONE | {"rater": "x,y", "fair": "1"}], "explode: [rater, fair]", "2 values, but 'fair' holds 1 value"),
        ([ONE | {"rater": ["x"], "fair": {"x": 1}}], "explode: [rater, fair]", "'fair' holds a mapping"),
        ([ONE | {"rater": "x,y", "fair": "[1, 2"}], "explode: [rater, fair]", "row 1: cannot read .* is cut"),
        ([ONE | {"rater": "x,y", "fair": "[" * 9000}], "explode: [rater, fair]", "nested too deeply"),
        ([ONE | {"rater": "x,y", "fair": 1}], "explode: [rater]", "'fair' is not in `ratings.explode`"),
    ],
)
def test_slips_in_nested_json(tmp_path, value, keys, message):
    with pytest.raises(CogbenchError, match=message):
        _ = json_task(tmp_path, value, keys).survey


def test_an_id_at_two_levels_and_a_text_without_annotations(tmp_path):
    texts = [ONE | {"by": [{"id": "x", "fair": 1}, {"id": "y", "Fair": 2}]}, {"id": "b", "text": "Hm.", "by": []}]
    survey = json_task(tmp_path, texts, "records: by", "columns: {id: outer.id, text: text, rater: by.id}").survey
    assert (survey.responses["rater"].tolist(), survey.points.tolist()) == (["x", "y"], [[0], [1]])
    assert survey.notes == ("Situations with no rating are left out (1): b.",)


def test_mappings_go_together_by_their_keys(tmp_path):
    exports.write_json(tmp_path / "r.json", [ONE | {"sudden": {"x": 1, "y": 2}, "fair": {"z": 5, "y": 4}}])
    keys = "ratings: {file: r.json, explode: [sudden, fair]}\ncolumns: {id: id, text: text, rater: (key)}"
    assert task_of(tmp_path, keys).survey.points.tolist() == [[0, -1], [1, 3], [-1, 4]]


def test_members_of_a_zip(tmp_path):
    parts = {f"data/{rater}.csv": own.to_csv(index=False) for rater, own in TIDY.groupby("rater")}
    parts["data/dee.csv"] = TIDY[TIDY["rater"] == "dee"].iloc[:, ::-1].to_csv(sep=";")
    exports.write_zip(tmp_path / "r.zip", parts | {"codebook.csv": "a,b"})

    def task(keys):
        return task_of(tmp_path, f"ratings: {{file: r.zip, {keys}}}\n{TIDY_COLUMNS}")

    assert counts_in(task('member: "data/*.csv"')) == counts_of(TIDY)
    assert len(task("member: data/bob.csv").survey.responses) == 3
    for keys, message in [
        ("", "holds data/ann.csv, .* `ratings.member`"),
        ("member: data/bop.csv", "Did you mean 'data/bob.csv'"),
        ('member: "*.csv"', r"r\.zip/codebook\.csv has no column 'id'"),
    ]:
        with pytest.raises(CogbenchError, match=message):
            _ = task(keys).survey


def test_an_error_names_the_file_among_many(tmp_path):
    task = write_layout(tmp_path, "sessions/*.csv", TIDY.assign(fair=TIDY["fair"].where(TIDY["rater"] != "cem", 9)))
    with pytest.raises(CogbenchError, match=r"cem\.csv, row 6: '8' in column 'response.fair'"):
        _ = task.survey


def test_every_matched_file_is_one_of_the_tasks(tmp_path):
    """No command writes over those."""
    assert tmp_path / "sessions/cem.csv" in write_layout(tmp_path, "sessions/*.csv", TIDY).files


@pytest.mark.parametrize(
    ("content", "message"), [(None, "Cannot unpack"), ("id\n" * 2_000_000, "times its own size when unpacked")]
)
def test_a_zip_that_is_cut_or_unpacks_to_too_much(tmp_path, content, message):
    exports.write_zip(path := tmp_path / "r.zip", {"r.csv": content or TIDY.to_csv()})
    path.write_bytes(path.read_bytes()[: None if content else 100])
    with pytest.raises(CogbenchError, match=message):
        _ = task_of(tmp_path, f"ratings: {{file: r.zip}}\n{TIDY_COLUMNS}").survey


@pytest.mark.parametrize(
    ("name", "module", "limit", "size"),
    [
        ("wide.xlsx", wide, "MAX_ROWS", 11),
        ("nested.json", json_tables, "MAX_ROWS", 11),
        ("lists.jsonl", inner_values, "MAX_ROWS", 11),
        ("coded.sav", limits, "MAX_ROWS", 3),
        ("sessions/*.csv", limits, "MAX_FILE_BYTES", 2000),
    ],
)
def test_limits_hold_for_what_a_layout_becomes(tmp_path, monkeypatch, name, module, limit, size):
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(CogbenchError, match=f"the limit is {size:,}"):
        _ = write_layout(tmp_path, name, TIDY).survey


def test_value_labels(tmp_path):
    """Only the ends have words, 99 is declared as missing, and a profile gets its labels."""
    frame = TIDY.assign(gender=TIDY["rater"].map({"ann": 1, "bob": 2, "cem": 2, "dee": 1}))
    frame = pd.concat([frame, frame.head(1).assign(rater="eve", sudden=99, fair=99)])
    ends = {1: "Not at all", 5: "Extremely", 99: "Refused"}
    labels = {"sudden": ends, "fair": ends, "gender": {1: "Female", 2: "Male"}}
    exports.write_labelled(tmp_path / "r.sav", frame, labels, missing_ranges={"sudden": [99], "fair": [99]})
    keys = "ratings: {file: r.sav}\n" + TIDY_COLUMNS.replace("}", ", profile: [gender]}")
    task = task_of(tmp_path, keys)
    assert counts_in(task) == counts_of(TIDY)
    assert task.survey.profiles["gender"].tolist()[:4] == ["Female", "Male", "Male", "Female"]
    with pytest.raises(CogbenchError, match=r"the number and the word of .* disagree"):
        _ = task_of(tmp_path, keys + "\nscale: {min: 1, max: 5, low: Extremely, high: Not at all}").survey
    (tmp_path / "r.sav").write_bytes((tmp_path / "r.sav").read_bytes()[:-200])
    with pytest.raises(CogbenchError, match=r"Cannot read .*r\.sav"):
        _ = task_of(tmp_path, keys).survey


def test_a_missing_code_without_a_label_leaves_the_labels_in_charge(tmp_path):
    coded = TIDY.assign(fair=[-99, *(6 - TIDY["fair"][1:])])
    exports.write_labelled(tmp_path / "r.sav", coded, {"fair": dict(enumerate(reversed(LABELS), 1))})
    keys = f"ratings: {{file: r.sav}}\n{TIDY_COLUMNS}\n{exports.IN_WORDS}missing: -99\ndimensions: [fair]"
    assert counts_in(task_of(tmp_path, keys)).items() < counts_of(TIDY[1:]).items()


def test_a_label_that_is_a_number_wins_over_its_code(tmp_path):
    labels = {6 - rating: str(rating) for rating in range(1, 6)} | {5: f"1 - {LABELS[0]}"}
    coded = TIDY.assign(sudden=6 - TIDY["sudden"], fair=6 - TIDY["fair"])
    exports.write_labelled(tmp_path / "r.dta", coded, {"sudden": labels, "fair": labels})
    assert counts_in(task_of(tmp_path, f"ratings: {{file: r.dta}}\n{TIDY_COLUMNS}")) == counts_of(TIDY)
