"""A small file that stands for a huge one is refused at once, with a short message."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cogbench import CogbenchError
from cogbench.spec import yaml_limits
from cogbench.spec.yaml_files import parse_yaml
from cogbench.tables import limits

from helpers.studies import CSV, ROOT, study, write_study

FRAME = pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False)
SHEET = "xl/worksheets/sheet1.xml"


def repeated(first, form):
    levels = (f"a{i + 1}: &a{i + 1} " + form % ", ".join([f"*a{i}"] * 9) for i in range(12))
    return "{" + ", ".join([f"a0: &a0 {first}", *levels]) + "}"


YAML = {
    "aliases": repeated("[x]", "[%s]"),
    "merge keys": repeated("{x: 1}", "{<<: [%s]}"),
    "a long text, often": f"[&a {'x' * 10_000}{', *a' * 200}]",
    "an alias in itself": "&a [*a]",
    "deep lists": "[" * 5000 + "]" * 5000,
    "deep aliases": "[&a0 [x], " + ", ".join(f"&a{i + 1} [*a{i}]" for i in range(5000)) + "]",
}


@pytest.mark.parametrize("kind", YAML)
def test_yaml_wherever_it_is_read(tmp_path, cli, kind):
    path, variant = write_study(tmp_path), tmp_path / "variant.yaml"
    path.write_text(f"{path.read_text()}description: {YAML[kind]}\n")
    variant.write_text("include: study.yaml\ntask: variant\n")
    for command in (
        ["validate", path],
        ["prompts", variant],
        ["autolabel", "enisear", "--rules", path],
        ["crossval", path],
        ["crossval", "isear", "--set", f"folds={YAML[kind]}"],
    ):
        with pytest.raises(SystemExit, match=r"line \d+: .*(nested more than 50|more than 50,000 values)"):
            cli(*command)


def test_an_alias_bomb_that_lm_eval_has_loaded(cli):
    from cogbench.harness import AppraisalTask

    with pytest.raises(SystemExit, match=r"alias\.yaml, line 2\d"):
        cli("validate", ROOT / "tests/inputs/studies/alias.yaml")
    with pytest.raises(CogbenchError, match="50,000 values"):
        AppraisalTask({"task": "t", "description": yaml.safe_load(YAML["aliases"])})


@given(st.recursive(st.just("x"), lambda inner: st.lists(inner, max_size=3).map(lambda parts: parts * 2), max_leaves=9))
def test_values_are_counted_as_if_written_out(value):
    def count(value):
        return 1 + sum(map(count, value)) if isinstance(value, list) else 1

    text = yaml.safe_dump(value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(yaml_limits, "MAX_VALUES", count(value))
        assert parse_yaml(text, "text") == value
        patch.setattr(yaml_limits, "MAX_VALUES", count(value) - 1)
        with pytest.raises(CogbenchError, match="values"):
            parse_yaml(text, "text")


@pytest.mark.parametrize(("files", "times"), [(20, 9), (500, 1)])
def test_includes_without_end(tmp_path, cli, files, times):
    for number in range(files):
        (tmp_path / f"{number}.yaml").write_text(f"include: {[f'{number + 1}.yaml'] * times}")
    write_study(tmp_path, name=str(files))
    with pytest.raises(SystemExit, match="more than 32 files"):
        cli("validate", tmp_path / "0.yaml")


def test_a_group_that_holds_itself(tmp_path, cli):
    (tmp_path / "all.yaml").write_text("group: all\ntask: [all]\n")
    with pytest.raises(SystemExit, match="its own member"):
        cli("validate", tmp_path / "all.yaml")


@pytest.mark.parametrize(
    "keys",
    [
        {"description": ["x" * 100] * 1000},
        {"method": "x" * 100_000},
        {"min_raters": "9" * 5000 + "x"},
        {"dimensions": ["x" * 100_000]},
        {"missing": [[]] * 1000},
    ],
)
def test_a_message_is_short(tmp_path, cli, keys):
    with pytest.raises(SystemExit) as error:
        cli("validate", write_study(tmp_path, **keys))
    assert len(str(error.value)) < 2500


@pytest.mark.parametrize("start", ["[", '{"id": '])
def test_deep_json(tmp_path, start):
    (tmp_path / "r.json").write_text(start * 200_000)
    with pytest.raises(CogbenchError, match=r"r\.json is nested too deeply"):
        _ = study(tmp_path, None, ratings={"file": "r.json"}).survey


def workbook_study(folder, rows="", parts=None):
    """The small study, with this XML under its last row."""
    FRAME.to_excel(plain := io.BytesIO(), index=False)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(folder / "r.xlsx", "w", zipfile.ZIP_DEFLATED) as target:
        contents = {name: source.read(name).decode() for name in source.namelist()} | (parts or {})
        contents[SHEET] = contents[SHEET].replace("</sheetData>", rows + "</sheetData>")
        for name, content in contents.items():
            target.writestr(name, content)
    return study(folder, None, ratings={"file": "r.xlsx"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda: "<row/>" * 1_000_000, "times its own size"),
        (lambda: "".join(f'<row r="{i}"/>' for i in range(7, 1_100_000)), "rows or more in a sheet"),
        (lambda: '<row r="2000000000"/>', "rows or more in a sheet"),
        (lambda: "<row>" + "".join(f"<c><v>{i}</v></c>" for i in range(200_000)) + "</row>", "columns or more"),
        (lambda: "<row>" + "<c/>" * 20_000 + "</row>", "20,000 columns"),
    ],
)
def test_workbooks_that_unpack_to_too_much(tmp_path, rows, message):
    with pytest.raises(CogbenchError, match=rf"r\.xlsx has .*{message}.* save it as CSV"):
        _ = workbook_study(tmp_path, rows()).survey


def test_formatted_empty_rows_are_read_up_to_a_limit(tmp_path, monkeypatch):
    rows = "".join(f'<row r="{i}" ht="20" customHeight="1"><c r="A{i}" s="0"/></row>' for i in range(7, 35_000))
    assert len(workbook_study(tmp_path, rows).survey.responses) == 5
    monkeypatch.setattr(limits, "MAX_EMPTY_BYTES", 500_000)
    with pytest.raises(CogbenchError, match="of empty rows"):
        _ = workbook_study(tmp_path, rows).survey


def test_too_many_shared_strings(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.MAX_PART_BYTES, "xl/sharedStrings.xml", 1000)
    with pytest.raises(CogbenchError, match="sharedStrings"):
        _ = workbook_study(tmp_path, parts={"xl/sharedStrings.xml": "<si/>" * 1000}).survey


def test_a_header_at_the_far_end_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(list(FRAME))
    for row in range(1, 400):
        book.active.cell(row, 16_384, "x")
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(CogbenchError, match="empty cells for each value"):
        _ = study(tmp_path, None, ratings={"file": "r.xlsx"}).survey
