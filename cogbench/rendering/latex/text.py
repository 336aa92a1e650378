"""Any text as LaTeX that prints it, and an upper bound of its width. Widths are in em of Computer Modern."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

# pdfLaTeX stops at a character that its fonts lack. Such a one is printed as its number, and stays in the source.
UNKNOWN = r"\unicodechar"
UNKNOWN_DEFINITION = rf"\providecommand{{{UNKNOWN}}}[2]{{[U+#1]}}"
# A longer word may be broken even where it would fit, so that a line need not be left half empty.
_LONGEST_WORD = 12.0
_WIDEST_LETTER = 1.03

# With room for the kerns that move some letters apart.
_BY_WIDTH = {
    0.28: "il.,:;'`![]|",
    0.34: " -",
    0.40: "fjrst()I",
    0.45: "cez",
    0.50: '0123456789ag?*/\\{}$^~"_',
    0.53: "o",
    0.56: "dhknquvxyJS",
    0.59: "bp",
    0.69: "EFLPZ",
    0.79: "wABCDGHKNOQRTUVXY&@+=<>±",
    0.92: "mM%#",
}
_WIDTHS = {letter: width for width, letters in _BY_WIDTH.items() for letter in letters}

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LETTERS = "ss ae AE oe OE o O l L"
# All are in the fonts that every installation has as outlines.
_COMMANDS = {
    **{mark: f"\\{mark}" for mark in "&%#_"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    **{mark: f"${mark}$" for mark in "<>|"},
    "\\": r"$\backslash$",
    "{": r"$\{$",
    "}": r"$\}$",
    "$": r"$\mathdollar$",
    "~": r"\~{}",
    "^": r"\^{}",
    "`": "{}`{}",
    '"': "{''}",
    "\N{LEFT DOUBLE QUOTATION MARK}": "{}``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "{''}",
    "\N{DOUBLE LOW-9 QUOTATION MARK}": ",,",
    "\N{LEFT SINGLE QUOTATION MARK}": "{}`{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MICRO SIGN}": r"$\mu$",
    "…": r"$\ldots$",
    "¿": r"\textquestiondown{}",
    "¡": r"\textexclamdown{}",
    "£": r"$\mathsterling$",
    "°": r"$^\circ$",
    "²": "$^2$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\rightarrow$",
    **{letter: rf"\{name}{{}}" for letter, name in zip("ßæÆœŒøØłŁ", _LETTERS.split(), strict=True)},
    "\N{LATIN SMALL LETTER DOTLESS I}": r"\i{}",
    **{letter: rf"$\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)


class _Letter(NamedTuple):
    latex: str
    width: float


def tidy(text: str) -> str:
    """On one line, with accents joined to their letters, and with opening quotes. The others take such a text."""
    line = " ".join(unicodedata.normalize("NFC", text).split())
    return re.sub(r'(?<![^ (])"(?=\S)', "\N{LEFT DOUBLE QUOTATION MARK}", line)


def escaped(text: str) -> str:
    # Two hyphens would become a dash.
    return re.sub("-(?=-)", "-{}", "".join(_letter(letter).latex for letter in text))


def width(text: str) -> float:
    return sum(_letter(letter).width for letter in text)


def breakable(text: str, room: float = _LONGEST_WORD) -> str:
    """As `escaped`, for a paragraph that is `room` wide."""
    return " ".join(r"\allowbreak{}".join(map(escaped, _pieces(word, room))) for word in text.split())


def lines(text: str, room: float) -> list[str]:
    """The text cut into lines that fit. Joined, they are the text again."""
    found, used = [""], 0.0
    for word in re.findall(r"\S+ ?", text):
        for piece in _pieces(word, room):
            if found[-1] and used + width(piece.rstrip()) > room:
                found.append("")
                used = 0
            found[-1] += piece
            used += width(piece)
    return found


def _pieces(word: str, room: float) -> list[str]:
    """A word that is too long is cut after its punctuation and, if that is not enough, anywhere."""
    room = min(room, _LONGEST_WORD)
    if width(word.rstrip()) <= room:
        return [word]
    parts = re.findall(r".+?(?:[-_/,.=+]+ ?|$)", word)
    return [piece for part in parts for piece in ([part] if width(part.rstrip()) <= room else re.findall(". ?", part))]


@cache
def _letter(letter: str) -> _Letter:
    base, *accents = list(unicodedata.normalize("NFD", letter))
    own_width = _WIDTHS.get(letter, _WIDEST_LETTER)
    if letter in _COMMANDS:
        return _Letter(_COMMANDS[letter], max(own_width, 1.34) if letter == "…" else own_width)
    if letter.isascii() and letter.isprintable():
        return _Letter(letter, own_width)
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        without_dot = r"\i" if base == "i" and accents[0] != "\u0323" else base
        return _Letter(rf"\{_ACCENTS[accents[0]]}{{{without_dot}}}", _letter(base).width)
    number = f"{ord(letter):04X}"
    return _Letter(f"{UNKNOWN}{{{number}}}{{{letter * letter.isprintable()}}}", width(f"[U+{number}]"))
