"""How an export tells its situations apart: by a column of ids, or by a group of columns for each."""

from cogbench.drafting import names
from cogbench.drafting.columns import identifies_texts, spelling_in, text_column, unknown_column
from cogbench.drafting.groups import common_questions, grouped, wide_pattern
from cogbench.drafting.layout import Layout
from cogbench.errors import CogbenchError
from cogbench.spec.sources import VARIABLE_PART, Texts
from cogbench.tables.rows import FILE
from cogbench.tables.values import folded

_IF_WIDE = (
    " If each situation has columns of its own, give the texts with --texts, and the columns' pattern with --wide."
)


def read_text_ids(layout: Layout) -> list[str]:
    """If there is a table of texts: add its columns of texts and of ids to the layout, and return the ids."""
    if "texts" not in layout.tables:
        return []
    rows = layout.read("texts", Texts, with_texts=True)
    text = layout.columns.setdefault("text", text_column(rows))
    if not text:
        raise unknown_column(rows, "texts", "--text")
    unique = [str(name) for name, values in rows.frame.items() if name != FILE and values.is_unique]
    candidates = [spelling_in(rows, layout.columns.get("id")), *names.named(rows.columns, names.ID), *unique]
    id_column = next((name for name in candidates if name and name != text), None)
    if not id_column:
        raise unknown_column(rows, "ids", "--id")
    layout.tables["texts"]["id"] = id_column
    return list(rows[id_column].unique())


def find_situations(layout: Layout, text_ids: list[str]) -> None:
    """Add `columns.id`, and for a wide table `wide` and its groups of columns."""
    ratings = layout.tables["ratings"]
    if "wide" not in ratings:
        if not _find_id_column(layout, text_ids):
            ratings["wide"] = _situations_pattern(layout, text_ids)
        elif pattern := _raters_pattern(layout):
            ratings["wide"] = pattern
    elif "{rater}" in ratings["wide"] and not _find_id_column(layout, text_ids):
        raise _no_situations(layout, text_ids)
    if "wide" in ratings:
        _group_columns(layout, ratings["wide"], text_ids)
    # By default, the texts' ids have the same name as the ratings'.
    texts = layout.tables.get("texts")
    if texts and folded(texts["id"]) == folded(layout.columns["id"]):
        del texts["id"]


def _find_id_column(layout: Layout, text_ids: list[str]) -> bool:
    """Returns whether each row is about one situation. Without a table of texts, this adds `columns.text` too."""
    if text_ids:
        candidates = _columns_holding(layout, text_ids)
    else:
        text = layout.column_for("text") or text_column(layout.rows)
        if not text:
            return False
        layout.columns.setdefault("text", text)
        candidates = _columns_identifying(layout, text)
    if layout.columns.get("id"):
        # A given id that is no column may name the groups of a wide table.
        return bool(layout.column_for("id")) or not text_ids
    if candidates:
        layout.columns["id"] = candidates[0]
    return bool(candidates)


def _columns_holding(layout: Layout, text_ids: list[str]) -> list[str]:
    """The ratings' columns that hold the ids of the table of texts, likeliest first."""
    rows = layout.rows
    candidates = names.named(rows.columns, names.ID)
    if same_name := layout.spelling(layout.tables["texts"]["id"]):
        candidates.insert(0, same_name)
    repeating = [name for name in candidates if rows[name].isin(text_ids).any() and not rows[name].is_unique]
    if repeating:
        return repeating
    # A column of unique numbers may be the participants', if the situations have columns of their own.
    if _has_columns_for(layout, text_ids):
        return []
    return [name for name in candidates if set(rows[name]) <= set(text_ids)]


def _columns_identifying(layout: Layout, text: str) -> list[str]:
    """The columns that go together with the texts. As a last resort, a text is its own id."""
    named_like_ids = [name for name in names.named(layout.rows.columns, names.ID) if name != text]
    identifying = [name for name in named_like_ids if identifies_texts(layout.rows.frame, name, text)]
    return [*identifying, text]


def _has_columns_for(layout: Layout, text_ids: list[str]) -> bool:
    pattern = wide_pattern(layout.rows.columns, text_ids, layout.rows.source)
    if not pattern:
        return False
    return layout.is_survey or len(grouped(layout.rows.columns, pattern)) > len(text_ids) / 2


def _situations_pattern(layout: Layout, text_ids: list[str]) -> str:
    """The `wide` of a table with columns such as 1_fair and 2_fair."""
    pattern = wide_pattern(layout.rows.columns, text_ids, layout.rows.source)
    if not pattern:
        raise _no_situations(layout, text_ids)
    # The pattern makes a new column, whose name the table must not have already.
    free_names = (name for name in ("id", "situation", "group") if not layout.spelling(name))
    name = layout.columns.get("id") or next(free_names)
    return pattern.replace("{id}", "{" + name + "}")


def _raters_pattern(layout: Layout) -> str | None:
    """The `wide` of a table with one row for each text, and columns such as fair_a1 and fair_a2."""
    id_column = layout.column_for("id")
    has_raters = "rater" in layout.columns or names.named(layout.rows.columns, names.RATER)
    if layout.questions or has_raters or not id_column or not layout.rows[id_column].is_unique:
        return None
    pattern = wide_pattern(layout.rows.columns, [], layout.rows.source)
    return pattern.replace("{id}", "{rater}") if pattern else None


def _group_columns(layout: Layout, pattern: str, text_ids: list[str]) -> None:
    new_column = VARIABLE_PART.findall(pattern.replace("{question}", ""))[0]
    role = "rater" if new_column == "rater" else "id"
    layout.columns[role] = new_column
    groups = grouped(layout.rows.columns, pattern)
    # A column such as start_time fits a pattern by chance: it has no text, and no question that another group has.
    common = set(common_questions(groups))
    layout.groups = {
        group: columns for group, columns in groups.items() if group in text_ids or not common.isdisjoint(columns)
    }
    if not layout.groups:
        raise CogbenchError(f"{layout.rows.source} has no columns of the form {pattern!r}. Correct --wide.")


def _no_situations(layout: Layout, text_ids: list[str]) -> CogbenchError:
    if text_ids:
        return unknown_column(layout.rows, "situations' ids", "--id", _IF_WIDE)
    return unknown_column(layout.rows, "texts", "--text", _IF_WIDE)
