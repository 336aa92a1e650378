"""Which of the answers that a reply names is the one that it commits to. The rules are the same for every method.

1. An example, a hypothetical, a negation, a definition and other people's view are passed over.
2. A correction ("Wait", "Actually") withdraws all that came before it, and a final answer replaces all but another.
3. A draft, a quotation, a stray value and what may be hypothetical are never the answer, but each casts doubt on an
   answer that came before it.
4. What still stands must be well formed, and agree.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cogbench.methods.replies.markup import QUOTE, plain_text

# Most replies of a run are the same few strings, so each parser remembers this many.
CACHED_REPLIES = 1024

Value = TypeVar("Value")


@dataclass(frozen=True)
class Claim(Generic[Value]):
    """A place where a reply names an answer.

    Attributes:
        value: None if the answer is malformed, such as a half, a range or a list that is cut short.
        start: where the claim starts in the text, with its label if it has one.
        end: where it ends.
        firm: whether it is worded as an answer. Otherwise it is a stray value.
    """

    value: Value | None
    start: int
    end: int
    firm: bool = True


def any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def label_pattern(*names: str) -> str:
    """Matches any of the names as a field's label, with a note in brackets if there is one: "Rating (1-5)"."""
    spelt = "|".join(re.escape(plain_text(name).rstrip(": ")) for name in names)
    return rf"(?<![a-z])(?:{spelt})(?![a-z])(?: *+\([^()\n]{{0,80}}\))?"


GLOSS = r"(?: ?\([^()\d\n]{0,40}\))?"
"""The words that may follow a rating: "5 (Extremely)"."""
ANCHOR = r"(?:not (?:at all|really|very|much)|a little|slightly|somewhat|moderate|neutral|quite|very|extremely)"
"""How the words for a point of a scale start."""

_SENTENCE_END = any_case(r"(?<!e\.g)(?<!i\.e)[.!?]\s|(?<!:)\n")
_CLAUSE_END = any_case(r"[,;:()]| - |\b(?:so|but|I)\b")

# Anywhere earlier in the sentence.
_HYPOTHETICAL = (
    r"if(?! I had to)|unless|whether|assuming|suppos(?:e|ing)|imagine|otherwise|hypothetical\w*"
    r"|(?:had|were|should) (?:it|this|that|there|the|they|he|she)"
)
_EXAMPLE = r"example|for instance|e\.g|such as|(?<!requested )(?<!specified )(?<!required )format|template"
_OTHER_PEOPLE = r"(?:some|other|many) (?:people|readers|raters)|others|someone|(?:some|one) (?:could|might|may|would)"
_DISBELIEF = r"(?:not|\w{2,5}n't) (?:think|believe|sure|say)|doubt (?:that|I)"
_SETS_ASIDE = any_case(rf"\b(?:{_HYPOTHETICAL}|{_EXAMPLE}|{_OTHER_PEOPLE}|{_DISBELIEF})\b")
# After one of those, these words may return to the reply's own view.
_TURN = any_case(r"\b(?:so|but|though|however|therefore|still)\b")
# Earlier in the clause.
_NEGATION = any_case(r"\b(?:not(?! at all)|never|cannot|nor|neither|rather than|instead of|would have)\b|n't\b")
# Just after the claim.
_CONDITION = r"[ ,(]{1,3}(?:only |but only )?(?:if|unless|assuming|provided)\b"
_DEFINITION = rf" ?= ?[^\W\d]| (?:would )?(?:mean|indicate|represent|stand|impl|require)| (?:is|being|for) {ANCHOR}"
_REJECTION = r" (?:is|seems|feels|would be) (?:too|wrong|incorrect|not)\b"
_SET_ASIDE_AFTER = any_case(rf"{GLOSS}(?:{_CONDITION}|{_DEFINITION}|{_REJECTION})")

_DRAFT = any_case(
    r"\b(?:initial|original|previous|tentative|provisional)(?:ly)?\b|\b(?:draft|preliminary|tempted|at first)\b"
    r"|\bfirst (?:impulse|impression|instinct|thought|guess|pass|attempt)"
)
_FINAL_WORD = r"\b(?:final|revised|corrected|updated|adjusted)"
_ANSWER_WORD = r"(?:answer|rating|score|verdict|decision|ranking|shares)"
_FINAL = any_case(rf"{_FINAL_WORD}(?: {_ANSWER_WORD})?(?: is)?\W{{0,4}}\Z")
_UNREAD_FINAL = any_case(rf"{_FINAL_WORD} {_ANSWER_WORD}(?::| is|\Z)")
# "Wait" and "actually" correct only where they open a clause: "they had to wait" does not.
_CORRECTION = any_case(
    r"(?:^|[^\w\s] ?|\n|\b(?:but|no|oh|hmm) )"
    r"(?:wait|actually|correction|oops|sorry(?! (?:to|for)\b)|hold on|I meant?|edit|update)\b"
    r"|\b(?:on second thought|(?:on|upon) reflection|scratch that|make that|my mistake|I take (?:that|it) back)"
    r"|\b(?:let me|I'll|I will|I should|I need to) (?:reconsider|rethink|revise|correct|change|adjust|raise|lower)"
    r"|\b(?:that|this)(?: is|'s| was| seems) (?:wrong|incorrect|too high|too low)"
    r"|\b(?:that|this)(?:(?: is|'s) not| isn't| can't be| cannot be| doesn't seem) (?:right|correct)"
    r"|\b(?:ignore|disregard) (?:that|the above|my)"
    r"|\bI (?:apologi[sz]e|misread|misunderstood|reversed|was wrong)"
)


def standing(text: str, claims: Iterable[Claim[Value]]) -> list[Claim[Value]]:
    """The claims that the reply has not set aside or withdrawn by its end. They must come in the text's order."""
    stand: list[Claim[Value]] = []
    has_final = aside = False
    position = 0
    for claim in claims:
        between, position = text[position : claim.start], claim.end
        if _CORRECTION.search(between):
            stand, has_final = [], False
        *earlier_sentences, lead = _SENTENCE_END.split(between)
        # An "if" governs the rest of its sentence, however many claims that holds.
        aside = (aside and not earlier_sentences) or bool(_SETS_ASIDE.search(lead))
        if aside and not (_TURN.search(lead) or _FINAL.search(lead)):
            continue
        if _NEGATION.search(_CLAUSE_END.split(lead)[-1]) or _SET_ASIDE_AFTER.match(text, claim.end):
            continue
        firm = claim.firm and not aside and QUOTE not in lead
        final = firm and bool(_FINAL.search(lead))
        draft = not final and bool(_DRAFT.search(lead))
        if final and not has_final:
            stand, has_final = [claim], True
        elif draft and has_final:
            continue
        elif stand or (firm and not draft):
            stand.append(claim)
    rest = text[position:]
    return [] if _CORRECTION.search(rest) or _UNREAD_FINAL.search(rest) else stand


def agreed(claims: Iterable[Claim[Value]]) -> Value | None:
    values = {claim.value for claim in claims}
    return values.pop() if len(values) == 1 else None


def committed(text: str, claims: Iterable[Claim[Value]]) -> Value | None:
    """The one answer that the reply commits to, if there is one."""
    return agreed(standing(text, claims))
