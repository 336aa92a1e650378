"""Telling whether a model reasons before it answers, and what ends its reasoning."""

import re

from cogbench.engines.prefixes import shared_length

# Whatever a model's own markers are, an engine's replies use these.
THINK_START, THINK_END = "<think>", "</think>"

MARKER = re.compile(r"<[^<>\s]+>|\[[^\[\]\n]+]|◁[^◁▷]+▷")
FINAL_CHANNEL = "<|channel|>final<|message|>"
REASONING_WORD = re.compile(r"think|thought|reason|analysis", re.IGNORECASE)
_CLOSING = re.compile(r"^(.\|?)?/|^<[^|].*\|>$|(?<![a-z])end(?![a-z])", re.IGNORECASE)
_SPEAKER = re.compile(r"assistant|model|bot|response|answer|inst|header", re.IGNORECASE)


def end_of_opened_reasoning(opened: str, before_reply: str, template: str) -> str | None:
    """If a chat template starts the reasoning for the model, the marker that ends it.

    Args:
        opened: what the template writes after the user's text, for the model to go on from.
        before_reply: what it writes between the user's text and a finished reply.
        template: the template's source.
    """
    if before_reply.endswith(FINAL_CHANNEL) and FINAL_CHANNEL not in opened:
        return FINAL_CHANNEL
    pieces = _pieces(opened)
    # What a finished reply does not have before it is something that the model is expected to close.
    extra = pieces[shared_length(pieces, _pieces(before_reply)) :] if before_reply else []
    markers = [piece for piece in extra if MARKER.fullmatch(piece)]
    if pieces and MARKER.fullmatch(last := pieces[-1]):
        return closing_marker(last) if opens_reasoning(last, is_unexplained=bool(extra)) else None
    if markers and REASONING_WORD.search(extra[-1]) and not _CLOSING.search(markers[-1]):
        return closing_marker(markers[-1])
    if len(extra) - len(markers) >= 3 or REASONING_WORD.search(" ".join(extra[-1:])):
        return next((marker for marker in MARKER.findall(template) if "FINAL" in marker), THINK_END)
    return None


def opens_reasoning(marker: str, *, is_unexplained: bool) -> bool:
    """A marker opens reasoning if its name says so, or if an ordinary reply has no use for it."""
    if _CLOSING.search(marker):
        return False
    return bool(REASONING_WORD.search(marker)) or (is_unexplained and not _SPEAKER.search(marker))


def closing_marker(marker: str) -> str:
    """</think> for <think>, <|END_THINKING|> for <|START_THINKING|>, and <channel|> for <|channel>."""
    if "start" in marker.lower() or "begin" in marker.lower():
        return re.sub("start|begin", "end", re.sub("START|BEGIN", "END", marker))
    if marker.startswith("<|") and not marker.endswith("|>"):
        return f"<{marker[2:-1]}|>"
    return re.sub(r"^.\|?", r"\g<0>/", marker)


def end_of_written_reasoning(reply: str) -> str | None:
    """If a reply opens with reasoning, or closes some that its template opened, the marker that ends it."""
    marker = MARKER.match(reply.lstrip())
    if marker and " " not in marker[0] and opens_reasoning(marker[0], is_unexplained=False):
        return closing_marker(marker[0])
    return THINK_END if THINK_END in reply else None


def mark_thinking(reply: str, end_marker: str | None) -> str:
    """Rewrite the reply of a model that reasons first with the standard markers."""
    return THINK_START + reply.replace(end_marker, THINK_END) if end_marker else reply


def _pieces(text: str) -> list[str]:
    """Markers and words. Templates differ in the blanks between them."""
    return re.findall(rf"{MARKER.pattern}|\w+", text)
