"""Turning Markdown, JSON, XML and LaTeX into plain lines, in which a field reads "name: value"."""

import re
import unicodedata

QUOTE = "\N{LEFT DOUBLE QUOTATION MARK}"
"""Kept before a field or a speech that is quoted inside a sentence. All other quotation marks are removed."""

_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}", "-"),
        **dict.fromkeys("“”„«»「」", '"'),
        **dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}", "'"),
        "\N{EM DASH}": " - ",
        "。": ". ",
    }
)
_DECORATION = str.maketrans("_", " ", '*`"[]{}$#\\')
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"~~[^~]++~~|<del>[^<]*+</del>", " "),  # What is struck out.
        (r"</?(?:b|i|u|em|strong|span|code)>|\\(?:text\w{0,2}|math\w{2}|[()])", ""),  # Type styles.
        (r"\\boxed(?=\{[-+]?\d)", " Answer: "),
        (r"\\boxed|(?<=\n)> ", ""),
        (r"<([-+]?\d{1,3})>", r"\1"),
        (r"<\|[^<>\n]{1,40}>|</\w{1,40}>|<(?:p|br ?/?|div|li|eos|end_of_turn)>", "\n"),  # Tags that end a line.
        (r"<([^\W\d]\w{0,40})>", r"\n\1: "),  # An XML field.
        (r""",\s*+(?=["'][^"'\n]{1,40}["'] ?:)""", "\n"),  # The next JSON field.
        (r"""(?<=[\w,] )["'`](?=[^"'`\n]{1,40}:|I[ '])""", QUOTE),
        (r"'(?:(?<!\w')|(?!\w))", ""),  # Single quotation marks, but not apostrophes.
    )
]
_TABLE_RULE = re.compile(r"\|[-:| ]++")
_LONGEST_HEADING = 60


def plain_text(text: str) -> str:
    """The text with ordinary digits and punctuation, single spaces, and no empty lines."""
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    lines = [" ".join(line.split()) for line in text.translate(_DECORATION).splitlines()]
    return "\n".join(_tables_as_fields([line for line in lines if line]))


def _tables_as_fields(lines: list[str]) -> list[str]:
    """Write each entry of a Markdown table under its heading, and a row of two without headings as one field."""
    fields: list[str] = []
    headings: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        entries = [entry.strip() for entry in line.strip("|").split("|")]
        if not line.startswith("|"):
            fields.append(line)
            headings = []
        elif _TABLE_RULE.fullmatch(following):
            headings = [entry[:_LONGEST_HEADING] for entry in entries]
        elif _TABLE_RULE.fullmatch(line):
            continue
        elif len(entries) == 2 and (not headings or headings[-1].lower() == "value"):
            fields.append(": ".join(entries))
        else:
            fields += [f"{heading}: {entry}" for heading, entry in zip(headings, entries, strict=False)]
    return fields
