"""Finding the answers that a reply names in words, such as Yes and No."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from cogbench.methods.replies.claims import CACHED_REPLIES, Claim, any_case, committed, label_pattern
from cogbench.methods.replies.markup import plain_text

# "No idea" and "no one" go on, so they are not the answer No.
_ENDS_PHRASE = any_case(r"\Z|[\n.,;:!)]| ?\(| -| (?:because|since|as|if)\b")
_OFFERS_ANOTHER = any_case(r" ?[/?]|,? \(?(?:or|and no|(?:probably|maybe|perhaps) not)\b|-\w")
_IN_PROSE = r"\A|\b(?:wait|actually|I mean|make that|I(?:'d| would) (?:say|answer))[,:]? "


def parse_word(answer: str, words: Sequence[str], opening: str) -> int | None:
    """The place in `words` of the one that the reply commits to."""
    return _parse_word(answer, tuple(words), opening)


@lru_cache(CACHED_REPLIES)
def _parse_word(answer: str, words: tuple[str, ...], opening: str) -> int | None:
    text = answer.casefold()
    return committed(text, _word_claims(text, [plain_text(word).casefold() for word in words], opening.casefold()))


def _word_claims(text: str, words: list[str], opening: str) -> Iterator[Claim[int]]:
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    label = rf"{label_pattern(opening, 'answer')}(?: ?[:=\n]| is:?| -)\s?"
    for found in re.finditer(rf"(?:(?P<label>{label})|(?P<prose>(?i:{_IN_PROSE})))?(?<!\w)({any_word})(?!\w)", text):
        start, end = found.span(3)
        offers_another = _OFFERS_ANOTHER.match(text, end)
        point = words.index(found[3]) if _ENDS_PHRASE.match(text, end) and not offers_another else None
        if found["label"]:
            yield Claim(point, found.start(), end)
        elif point is not None or offers_another:
            is_last_line = text.endswith((".\n", "!\n"), 0, start) and text[end : end + 2] in ("", ".", "!")
            yield Claim(point, start, end, firm=found["prose"] is not None or is_last_line)
