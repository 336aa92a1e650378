"""The sentences that describe a rater (Zhou et al. 2025, Appendix E)."""

import re
from collections.abc import Mapping, Sequence

from cogbench.errors import CogbenchError, listing, suggestion

DEMOGRAPHICS = ("age", "ethnicity", "gender", "education")
TRAIT_PAIRS = (
    ("open", "conventional"),
    ("dependable", "disorganized"),
    ("extraverted", "quiet"),
    ("sympathetic", "critical"),
    ("calm", "anxious"),
)
# How the names of personality scores begin: those of TRAIT_PAIRS, and the Big Five.
_TRAIT_NAME = re.compile(
    r"open|convent|dependab|disorgani|(extr[ao]|intro)ver|quiet|sympath|critical|calm|anxi|conscien|agreeab|neurot"
    r"|emotional.stab|tipi|bfi"
)
_UNKNOWN = {"", "prefer not to answer", "prefer not to say", "don't know / not applicable"}
_GENDER_NOUNS = {"female", "male", "woman", "man"}
_VOWEL_SOUND = re.compile(r"(?!eu|u[kgs]|uni)[aeiou]|8|1[18]\b", re.IGNORECASE)

Profile = Mapping[str, str]


def check_available(kinds: Sequence[str], columns: Sequence[str]) -> None:
    """Refuse sentences that the task's columns could never fill."""
    if kinds and not columns:
        raise CogbenchError(
            "`profile` asks for profiles, but the corpus has none. Name their columns in `columns.profile`."
        )
    for kind in kinds:
        if kind == "demo" and not set(DEMOGRAPHICS) & set(columns):
            raise CogbenchError(f"`profile: demo` needs one of these in `columns.profile`: {', '.join(DEMOGRAPHICS)}.")
        if kind == "traits" and not any(set(pair) <= set(columns) for pair in TRAIT_PAIRS):
            pairs = ", ".join(" and ".join(pair) for pair in TRAIT_PAIRS)
            raise CogbenchError(f"`profile: traits` needs one of these pairs in `columns.profile`: {pairs}.")
        if kind not in (known := ["demo", "traits", *columns]):
            raise CogbenchError(f"`profile` has the unknown entry {kind!r}. {suggestion(kind, known)}")


def check_used(kinds: Sequence[str], columns: Sequence[str], in_template: Sequence[str] = ()) -> None:
    """Refuse a column that `demo` or `traits` seems to cover, but that no sentence would show."""
    paired = [trait for pair in TRAIT_PAIRS if set(pair) <= set(columns) for trait in pair]
    unused = [column for column in columns if column not in (*DEMOGRAPHICS, *paired, *kinds, *in_template)]
    known = {
        "demo": f"{', '.join(DEMOGRAPHICS)} (such as `ethnicity: race`)",
        "traits": f"both of a pair ({', '.join('/'.join(pair) for pair in TRAIT_PAIRS)})",
    }
    for kind in (kind for kind in kinds if kind in known):
        if lost := [column for column in unused if bool(_TRAIT_NAME.match(column)) == (kind == "traits")]:
            raise CogbenchError(
                f"`profile: {kind}` would leave {listing(lost)} out of the prompt. For a sentence of its own, write "
                f"`profile: [{', '.join([*kinds, lost[0]])}]`. Or, in `columns.profile`, remove it or use the names "
                f"that `{kind}` knows: {known[kind]}."
            )


def columns_used(kinds: Sequence[str], columns: Sequence[str]) -> list[str]:
    needs = {"demo": DEMOGRAPHICS, "traits": [trait for pair in TRAIT_PAIRS for trait in pair]}
    return [column for column in columns if any(column in needs.get(kind, [kind]) for kind in kinds)]


def describe(profile: Profile, kinds: Sequence[str]) -> str:
    known = {name: value for name, value in profile.items() if is_known(value)}
    return " ".join(filter(None, (_sentence(known, kind) for kind in kinds)))


def _sentence(known: Profile, kind: str) -> str:
    if kind == "demo":
        return _demographics(known)
    if kind == "traits":
        return _traits(known)
    return f'Your {kind.replace("_", " ")} is "{known[kind]}".' if kind in known else ""


def _demographics(known: Profile) -> str:
    age, ethnicity, gender, education = (known.get(name, "") for name in DEMOGRAPHICS)
    age = re.sub(r"[.,]0*$", "", age)
    words = [f"{age} years old" if age.strip("0") else "", ethnicity, gender.lower()]
    if not any(words) and not education:
        return ""
    if gender.lower() not in _GENDER_NOUNS:
        words.append("person")
    clause = f' whose education level is "{education}"' if education else ""
    return f"You are {_with_article(' '.join(filter(None, words)))}{clause}."


def is_known(value: str) -> bool:
    return value.casefold() not in _UNKNOWN


def leading_traits(profile: Profile) -> list[str]:
    """Of each pair, the one that is rated higher."""
    known, traits = {name: value for name, value in profile.items() if is_known(value)}, []
    for first, second in TRAIT_PAIRS:
        if first in known and second in known and (lead := _score(known, first) - _score(known, second)):
            traits.append(first if lead > 0 else second)
    return traits


def _traits(known: Profile) -> str:
    if not (traits := leading_traits(known)):
        return ""
    phrase = " and ".join(traits) if len(traits) < 3 else f"{', '.join(traits[:-1])}, and {traits[-1]}"
    return f"You are {_with_article(phrase)} person."


def _score(known: Profile, trait: str) -> float:
    try:
        return float(known[trait].replace(",", "."))
    except ValueError:
        raise CogbenchError(f"the trait score `{trait}` is {known[trait]!r}. Store it as a number.") from None


def _with_article(phrase: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"
