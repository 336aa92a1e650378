"""The pattern of a wide export's columns, and what its row of wordings says."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import takewhile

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
    group = "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) if ids else r"\d+"
    first = re.compile(rf"(?P<before>{_LETTERS})(?P<id>{group})(?P<after>{_MARKS}+)(?P<question>.+)")
    last = re.compile(rf"(?P<question>.+?)(?P<before>(?:{_MARKS}|\()+{_LETTERS}|(?<=\D))(?P<id>{group})(?P<after>\)?)")
    found: dict[str, Groups] = defaultdict(lambda: defaultdict(dict))
    for column in columns:
        for form, layout in ((first, "{before}{{id}}{after}{{question}}"), (last, "{{question}}{before}{{id}}{after}")):
            if match := form.fullmatch(column):
                found[layout.format_map(match)][match["id"]][match["question"]] = column
    sizes = {
        pattern: (len(groups) if ids else 0, len(groups) * len(questions))
        for pattern, groups in found.items()
        if len(groups) > 1 and (questions := common_questions(groups))
    }
    best = [pattern for pattern, size in sizes.items() if size == max(sizes.values())]
    if len(best) > 1 and _LOOP_AND_MERGE not in best:
        raise CogbenchError(
            f"{source}: its columns could follow the pattern {best[0]!r} or {best[1]!r}. Give the right one as --wide."
        )
    return _LOOP_AND_MERGE if len(best) > 1 else next(iter(best), None)


def grouped(columns: Collection[str], pattern: str) -> Groups:
    pieces = re.split(r"(\{[^{}]+\})", pattern)
    parts = [
        "(?P<question>.+)" if one == "{question}" else "(?P<id>.+?)" if one[:1] == "{" else re.escape(one)
        for one in pieces
    ]
    form, groups = re.compile("".join(parts), re.IGNORECASE), defaultdict[str, dict[str, str]](dict)
    for match in filter(None, map(form.fullmatch, columns)):
        groups[match["id"]][match["question"]] = match[0]
    return groups


def common_questions(groups: Groups) -> list[str]:
    """Those that more than one group has."""
    return [name for name, count in Counter(name for own in groups.values() for name in own).items() if count > 1]


def shared_statement(wordings: list[str]) -> str:
    """The end that one question's wording has in all its groups."""
    ends = _shared_end([wording.split(_JOINT) for wording in wordings])
    statement = _JOINT.join(part for part in ends if not _PIPED_TEXT.fullmatch(part))
    return "" if _PIPED_TEXT.search(statement) else statement


def texts_in_wordings(groups: Groups, questions: list[str], wordings: Mapping[str, str]) -> dict[str, str]:
    """Each situation's text, if the wordings of its questions start with it. Otherwise nothing."""
    texts: dict[str, str] = {}
    for question in questions:
        own = {one: wordings.get(groups[one][question], "").split(_JOINT) for one in groups if question in groups[one]}
        shared = len(_shared_end(list(own.values())))
        texts |= {one: _JOINT.join(parts[:-shared]) for one, parts in own.items() if shared and one not in texts}
    is_whole = len(set(texts.values())) == len(groups) and all(len(text.split()) > 1 for text in texts.values())
    return texts if is_whole else {}


def _shared_end(wordings: list[list[str]]) -> list[str]:
    from_the_end = zip(*map(reversed, wordings), strict=False)
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, from_the_end)][::-1]
