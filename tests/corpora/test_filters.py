"""`keep`, `keep_raters` and a table of raters."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cogbench import CogbenchError

from helpers import exports
from helpers.exports import TIDY_COLUMNS, counts_in, counts_of, task_of, write_layout

TIDY = exports.tidy()
SECONDS = {"ann": "30", "bob": "120.0", "cem": "", "dee": "900"}
TABLE = TIDY.assign(seconds=TIDY["rater"].map(SECONDS), done=TIDY["rater"] != "bob")
PROLIFIC = "Participant id,Status,Age\nann,APPROVED,31\nbob,RETURNED,45\ncem,APPROVED,27\nzoe,APPROVED,50\n"
WITH_RATERS = "raters: {file: prolific.csv, id: Participant id}\n"


def filtered(folder, keys, table=TABLE, columns=TIDY_COLUMNS, raters=PROLIFIC):
    table.to_csv(folder / "r.csv", index=False)
    (folder / "prolific.csv").write_text(raters)
    return task_of(folder, f"ratings: {{file: r.csv}}\n{columns}\n{keys}")


@pytest.mark.parametrize(
    ("keys", "raters"),
    [
        ("keep: {done: true}", "ann cem dee"),
        ("keep: {Done: 'TRUE', rater: {not: [ann]}}", "cem dee"),
        ("keep: {rater: [Ann., ' BOB']}", "ann bob"),
        ("keep: {seconds: [30, 120]}", "ann bob"),
        ("keep: {seconds: {min: 120}}", "bob dee"),
        ("keep: {seconds: {min: 0, max: 120, not: 30}}", "bob"),
        ("keep: {seconds: {not: null}}", "ann bob dee"),
        ("keep_raters: {seconds: {not: 30}}", "bob cem dee"),
        (WITH_RATERS + "keep_raters: {Status: approved}", "ann cem"),
    ],
)
def test_conditions(tmp_path, keys, raters):
    assert counts_in(filtered(tmp_path, keys)) == counts_of(TIDY[TIDY["rater"].isin(raters.split())])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(checks=st.lists(st.sampled_from(["", "pass", "fail"]), min_size=9, max_size=9))
def test_a_rater_is_kept_who_passes_every_check_and_at_least_one(tmp_path, checks):
    table = TIDY.sort_values("rater").assign(check=["pass", "", "", *checks])
    passed = table.groupby("rater")["check"].transform(lambda own: set(own) - {""} == {"pass"})
    assert counts_in(filtered(tmp_path, "keep_raters: {check: pass}", table)) == counts_of(table[passed])


def test_validate_says_what_each_filter_removed(tmp_path, cli):
    write_layout(tmp_path, "qualtrics.csv", TIDY)
    path = tmp_path / "t.yaml"
    path.write_text(path.read_text().replace("[sudden, fair]", "{fair: {statement: It was fair.}}"))
    report = cli("validate", path)
    assert "`keep` (Finished is True) removes 1 of 6 raters and 3 answers. They have False, in row 9." in report
    assert "`keep` (Q9 is Agree) removes 1 of 5 raters and 3 answers. They have Disagree, in row 10." in report


def test_a_filter_of_situations_and_a_value_that_no_row_has(tmp_path):
    first, second = filtered(tmp_path, "keep: {id: {not: [2, 7]}}").survey.notes
    assert "removes 1 of 3 situations and 8 answers" in first
    assert "lists '7', which no remaining row has" in second


def test_the_answers_of_a_removed_row_are_not_checked(tmp_path):
    table = TABLE.assign(fair=TABLE["fair"].where(TABLE["done"], 77))
    assert len(filtered(tmp_path, "keep: {done: true}", table).survey.responses) == 9


@pytest.mark.parametrize(
    ("keys", "seconds", "message"),
    [
        ("keep: {done: 1}", "30", "removes every row. The column holds: True, False"),
        ("keep: {dome: true}", "30", "no column 'dome'. Did you mean 'done'"),
        ("keep: {seconds: {min: 60}}", "1,200", "row 2: '1,200' in column 'seconds' is not plainly a number"),
        ("keep: {seconds: {not: 5}}", "#REF!", "row 2: .* error value"),
        ("keep: {seconds: {minimum: 60}}", "30", "unknown key `keep.seconds.minimum`"),
        ("keep: {seconds: {}}", "30", "give a value"),
        ("raters: {file: prolific.csv, id: Age}\nkeep_raters: {Status: x}", "30", "none of the raters' ids"),
    ],
)
def test_slips(tmp_path, keys, seconds, message):
    with pytest.raises(CogbenchError, match=message):
        _ = filtered(tmp_path, keys, TABLE.replace({"seconds": {"30": seconds}})).survey


def test_profiles_come_from_both_tables(tmp_path):
    columns = TIDY_COLUMNS.replace("}", ", profile: [age, seconds]}")
    survey = filtered(tmp_path, WITH_RATERS, columns=columns).survey
    assert survey.profiles.head(4).to_dict("list") == {"age": ["31", "45", "27", ""], "seconds": [*SECONDS.values()]}
    assert survey.notes[0].endswith("has no row, and so no profile, for dee.")
    with pytest.raises(CogbenchError, match=r"prolific\.csv, row 6: rater 'ann' has a second, different row"):
        _ = filtered(tmp_path, WITH_RATERS, columns=columns, raters=PROLIFIC + "ann,APPROVED,32\n").survey
