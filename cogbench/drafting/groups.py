"""The pattern of a wide export's columns, and what its row of wordings says."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from cogbench.errors import CogbenchError

Groups = dict[str, dict[str, str]]
"""For each situation's id, its column for each question."""

_LETTERS, _MARKS = r"[^\W\d_]*?", r"[_.\- ]"
_LOOP_AND_MERGE = "{id}_{question}"
# Qualtrics joins the loop's first field, a matrix's heading and its statement with this.
_JOINT = " - "
_PIPED_TEXT = re.compile(r"\[Field-\d+\]|\$\{")


def wide_pattern(columns: Collection[str], ids: Collection[str], source: str) -> str | None:
    """The pattern that puts most columns into groups. Without `ids`, a group is known by its number."""
    sizes = {}
    for pattern, groups in _possible_patterns(columns, ids).items():
        questions = common_questions(groups)
        if len(groups) > 1 and questions:
            # Finding more of the known ids counts before covering more columns.
            ids_found = len(groups) if ids else 0
            sizes[pattern] = (ids_found, len(groups) * len(questions))
    if not sizes:
        return None
    largest = max(sizes.values())
    best = [pattern for pattern, size in sizes.items() if size == largest]
    if _LOOP_AND_MERGE in best:
        return _LOOP_AND_MERGE
    if len(best) > 1:
        raise CogbenchError(
            f"{source}: its columns could follow the pattern {best[0]!r} or {best[1]!r}. Give the right one as --wide."
        )
    return best[0]


def _possible_patterns(columns: Collection[str], ids: Collection[str]) -> dict[str, Groups]:
    """Each pattern that a column fits, with the id first (s1_fair) or last (fair_s1), and its groups."""
    any_id = "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) if ids else r"\d+"
    id_first = re.compile(rf"(?P<before>{_LETTERS})(?P<id>{any_id})(?P<after>{_MARKS}+)(?P<question>.+)")
    id_last = re.compile(
        rf"(?P<question>.+?)(?P<before>(?:{_MARKS}|\()+{_LETTERS}|(?<=\D))(?P<id>{any_id})(?P<after>\)?)"
    )
    templates = {id_first: "{before}{{id}}{after}{{question}}", id_last: "{{question}}{before}{{id}}{after}"}
    found: dict[str, Groups] = defaultdict(lambda: defaultdict(dict))
    for column in columns:
        for form, template in templates.items():
            if match := form.fullmatch(column):
                pattern = template.format_map(match)
                found[pattern][match["id"]][match["question"]] = column
    return found


def grouped(columns: Collection[str], pattern: str) -> Groups:
    pieces = re.split(r"(\{[^{}]+\})", pattern)
    form = re.compile("".join(map(_as_regex, pieces)), re.IGNORECASE)
    groups: Groups = defaultdict(dict)
    for column in columns:
        if match := form.fullmatch(column):
            groups[match["id"]][match["question"]] = column
    return groups


def _as_regex(piece: str) -> str:
    if piece == "{question}":
        return "(?P<question>.+)"
    if piece.startswith("{"):
        return "(?P<id>.+?)"
    return re.escape(piece)


def common_questions(groups: Groups) -> list[str]:
    """Those that more than one group has."""
    group_counts = Counter(question for columns in groups.values() for question in columns)
    return [question for question, count in group_counts.items() if count > 1]


def shared_statement(wordings: list[str]) -> str:
    """The end that one question's wording has in all its groups."""
    ends = _shared_end([wording.split(_JOINT) for wording in wordings])
    statement = _JOINT.join(part for part in ends if not _PIPED_TEXT.fullmatch(part))
    return "" if _PIPED_TEXT.search(statement) else statement


def texts_in_wordings(groups: Groups, questions: list[str], wordings: Mapping[str, str]) -> dict[str, str]:
    """Each situation's text, if the wordings of its questions start with it. Otherwise nothing."""
    texts: dict[str, str] = {}
    for question in questions:
        parts_by_group = {
            group: wordings.get(columns[question], "").split(_JOINT)
            for group, columns in groups.items()
            if question in columns
        }
        if statement := _shared_end(list(parts_by_group.values())):
            for group, parts in parts_by_group.items():
                texts.setdefault(group, _JOINT.join(parts[: -len(statement)]))
    is_whole = len(set(texts.values())) == len(groups) and all(len(text.split()) > 1 for text in texts.values())
    return texts if is_whole else {}


def _shared_end(wordings: list[list[str]]) -> list[str]:
    shared: list[str] = []
    for parts in zip(*map(reversed, wordings), strict=False):
        if len(set(parts)) > 1:
            break
        shared.insert(0, parts[0])
    return shared
