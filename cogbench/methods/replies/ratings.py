"""Finding the ratings that a reply names in numbers."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from cogbench.methods.replies.claims import ANCHOR, CACHED_REPLIES, GLOSS, Claim, any_case, committed, label_pattern
from cogbench.survey import Scale

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_UNSIGNED = rf"(?>\d++(?:[.,]\d++)?|\.\d++|\b(?a:{'|'.join(_NUMBER_WORDS)})\b)"
# A hyphen that follows a word or a number is no minus sign.
_NUMBER = rf"(?:(?<![\w-])[-+]|\bminus |\bnegative )?{_UNSIGNED}"
_ANY_NUMBER = any_case(_NUMBER)

# Scales that a reply quotes.
_RANGE = any_case(rf"(?<![\d.])({_NUMBER}){GLOSS} ?(?:-|to|through) ?({_NUMBER}){GLOSS}")
_BEFORE_SCALE = any_case(r"(?:scale(?: of| from| rang\w+ from| is)?:?|(?:rating|score) ?\(?) ?\(?\Z")
_AFTER_SCALE = any_case(r"\)? (?:likert |rating )?scale")
_SIZE_OR_TOP = any_case(rf"(?<!\d)({_UNSIGNED})[- ]point (?:likert |rating )?scale|(?:\(|\A|\n|[a-z,] )out of (\d++)")

# What stands just before a number. Each pattern ends where the number starts.
_OTHER_LABELS = ("rating", "score", "answer", "response", "bewertung", "calificación", "évaluation", "оценка", "评分")
_WORDS = r"(?:[^\W\d][\w']{0,30} ){0,10}"
_I_WOULD = r"\bI(?:'d|'ll|'m| am)? (?:(?:would|will|shall|must|still|going to|have to|\w{2,12}ly) ){0,3}"
_A_RATING_OF = r"(?:an? |the )?(?:solid |strong |clear )?(?:(?:rating|score)(?: of|:)? )?"
_IN_PROSE = any_case(
    rf"(?:{_I_WOULD}(?:rate|rating|give|score|assign|put)(?: {_WORDS}(?:it|this|that|as|at|a|statement|situation))?:?"
    rf"|{_I_WOULD}(?:say|choose|pick|select|go with|settle on|lean(?:ing)? towards?)(?: it's| it is)?:?"
    r"|\b(?:this|it)(?: is|'s| would be| gets) (?:closer to|closest to|an?)|\bit should be"
    r"|\b(?:deserves|warrants|merits|make that|make it|I mean|wait,?|actually,?|(?:correction|final|revised):))"
    rf" {_A_RATING_OF}(?={_NUMBER})"
)
# The word before a label must leave it the reply's own rating: "my rating" does, and "credit score" does not.
_WORD_BEFORE = any_case(r"\b([a-z']++)[ -]\Z")
_OWN = any_case(
    r"my|the|a|your|our|so|thus|therefore|then|hence|and|but|is|be|actually|wait|overall|likert|new|best|appropriate"
    r"|final|revised|corrected|updated|adjusted|initial|draft|preliminary|original|first"
)
# Only these fields are known to be no rating. A field of any other name might be a second one.
_OTHER_FIELD = any_case(
    r"\b(?:(?:confidence|probability|age|id|min|max|question|statement|step)(?: \w{2,6}){0,2}|changed from)"
    r"(?: ?\([^()]*\))? ?[:=]?\s?\Z"
)
_SCORE_IN_A_STORY = any_case(r"(?<=the )score (?:is|of|for)")
_CUT_OFF_AT_LABEL = any_case(r" (?:rating|score):\Z")
_LOOK_BACK = 40

# What stands just after a number.
_OUT_OF = any_case(rf"{GLOSS}(?: stars?| points?)? ?(?:/|\(?out of|of|von|sur|de) ?({_NUMBER})\)?")
_UNIT = any_case(r" ?(?:stars?\b|points?\b(?! \w)|[分点점])")
_MORE = any_case(
    rf"{GLOSS},? ?\(?(?:or|to|[-~&/>→]{{1,2}}) ?(?:(?:maybe|perhaps|possibly|even|a) ){{0,2}}(?:{_NUMBER}|\Z)"
    rf"| (?:[^\W\d]{{1,12}} )?{_NUMBER}"  # A second number at most a word away: "3 oder 4".
    r"| and a \w++|,? ?\(?or (?:so|more|less|higher|lower|above|below)| ?[%+?]|[.:]\d|-\w++"
)
_LINKING_WORD = (
    r"(?:because|since|as|given|due|based|considering|on|for|in|with|and|but|though|although|which|here|if|instead"
    rf"|is|would|might|could|seems|fits|feels|then|now|overall|maybe|perhaps|\w{{2,12}}ly)\b|{ANCHOR}"
)
# A number that any other word follows is never the rating: it may count something, as in "2 hours".
_ENDS_PHRASE = any_case(rf"\Z|[\n.,;:!)(?]| ?-| ++(?:[^\w]|\Z|{_LINKING_WORD})")
_COUNTED = any_case(
    r"[ -](?:[a-z]++ )?(?:(?:second|minute|hour|day|night|week|month|year|time|thing|reason|factor|friend|kid)s?"
    r"|people|children|[ap]m)\b"
)
_NEW_SENTENCE = re.compile(r" [A-Z]")
_LIST_MARKER = any_case(rf"[.)] (?!{ANCHOR})\S")
_ALONE = any_case(rf"{GLOSS}[.!)]?(?:\n|\Z)")
_WITH_ANCHOR = any_case(rf"[.:)]? (?:- )?{ANCHOR}[^\d\n]{{0,30}}(?:\n\D*+)?\Z")


@lru_cache(CACHED_REPLIES)
def parse_rating(answer: str, scale: Scale, label: str = "Rating") -> int | None:
    """The rating's point on the scale. None unless the reply commits to one whole rating."""
    return committed(answer, rating_claims(answer, scale, label))


def to_float(number: str) -> float:
    """A number in digits, with a decimal point or comma, or in words."""
    sign, _, size = number.lower().replace("-", "minus ").lstrip("+").rpartition(" ")
    value = _NUMBER_WORDS.index(size) if size in _NUMBER_WORDS else float(size.replace(",", "."))
    return -value if sign else value


def rating_claims(answer: str, scale: Scale, label: str) -> Iterator[Claim[int]]:
    """Each number that may be a rating. There is none if the reply uses another scale, or is cut off at a label."""
    if _names_another_scale(answer, scale) or _CUT_OFF_AT_LABEL.search(answer):
        return
    text = _RANGE.sub(lambda span: " " * len(span[0]) if _is_scale(span, scale) else span[0], answer)
    labels = {found.end(): found for found in _label_before_number(label, signed=scale.low < 0).finditer(text)}
    in_prose = {found.end() for found in _IN_PROSE.finditer(text)}
    position = 0
    while number := _ANY_NUMBER.search(text, position):
        value, position = to_float(number[0]), number.end()
        out_of = _OUT_OF.match(text, position)
        if suffix := out_of or _UNIT.match(text, position):
            position = suffix.end()
        more = _MORE.match(text, position)
        whole = value in scale.ratings and not more and (not out_of or to_float(out_of[1]) == scale.high)
        point = int(value) - scale.low if whole else None
        phrase_end = more.end() if more else position
        ends_phrase = _ENDS_PHRASE.match(text, phrase_end)

        before = _just_before(text, number.start())
        starts_line = not before or before.endswith("\n")
        if starts_line and _LIST_MARKER.match(text, position):
            continue
        if labelled := labels.get(number.start()):
            word = _WORD_BEFORE.search(_just_before(text, labelled.start()))
            if not word or (_OWN.fullmatch(word[1]) and not _SCORE_IN_A_STORY.match(text, labelled.start())):
                complete = ends_phrase or _NEW_SENTENCE.match(text, position)
                yield Claim(point if complete else None, labelled.start(), position)
            elif word[1].lower() != "confidence":
                yield Claim(point, labelled.start(), position, firm=False)
        elif ends_phrase and (number.start() in in_prose or (starts_line and _stands_alone(text, before, position))):
            yield Claim(point, number.start(), position)
        elif scale.low <= value <= scale.high and not _is_explained(number, phrase_end):
            yield Claim(point, number.start(), position, firm=False)


@cache
def _label_before_number(name: str, *, signed: bool) -> re.Pattern[str]:
    dash = "" if signed else "|- "  # Where ratings can be negative, "Rating - 2" is ambiguous.
    verb = rf"(?:(?:for|of) {_WORDS})?(?:is|would be|will be|should be):?(?: an?)?"
    label = rf"{label_pattern(name, *_OTHER_LABELS)} *+(?:[:=\n]|{verb}{dash})\s*+"
    filler = rf"Answer: |{ANCHOR}[a-z ]{{0,20}}(?=\()"  # A boxed number, or "Extremely (5)".
    return any_case(rf"{label}(?:{filler})?\(?(?={_NUMBER})")


def _just_before(text: str, position: int) -> str:
    return text[max(0, position - _LOOK_BACK) : position]


def _stands_alone(text: str, before: str, end: int) -> bool:
    """A number with a line to itself, unless it is under a heading; or a reply such as "4. Very much so"."""
    if not before and _WITH_ANCHOR.match(text, end):
        return True
    return (not before or before.endswith((".\n", "!\n"))) and bool(_ALONE.match(text, end))


def _is_explained(number: re.Match[str], phrase_end: int) -> bool:
    """Whether a stray number is clearly no rating: a count, another field's value, or the pronoun "one"."""
    text = number.string
    if number[0].isalpha() and (number[0].lower() == "one" or not _ENDS_PHRASE.match(text, phrase_end)):
        return True
    return bool(_COUNTED.match(text, phrase_end) or _OTHER_FIELD.search(_just_before(text, number.start())))


def _is_scale(span: re.Match[str], scale: Scale) -> bool:
    return (to_float(span[1]), to_float(span[2])) == (scale.low, scale.high)


def _names_another_scale(text: str, scale: Scale) -> bool:
    for span in _RANGE.finditer(text):
        before = _just_before(text, span.start())
        if not _is_scale(span, scale) and (_BEFORE_SCALE.search(before) or _AFTER_SCALE.match(text, span.end())):
            return True
    return any(
        to_float(size) not in (scale.size, scale.high) if size else to_float(top) != scale.high
        for size, top in _SIZE_OR_TOP.findall(text)
    )
