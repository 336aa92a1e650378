"""Reading what a model wrote. Rejecting a readable reply costs a resample, but misreading one gives a wrong score.

`final_answer` removes a reply's reasoning (`reasoning`) and its formatting (`markup`). A parser then finds every answer
that the text names (`ratings`, `words`, or a method's own), and `claims` decides which one the reply commits to.

Time is linear in the reply: a pattern's repeats are bounded, or possessive and tied to a fixed start.
"""

from functools import lru_cache

from cogbench.methods.replies.claims import CACHED_REPLIES
from cogbench.methods.replies.markup import plain_text
from cogbench.methods.replies.ratings import parse_rating
from cogbench.methods.replies.reasoning import without_reasoning
from cogbench.methods.replies.words import parse_word

__all__ = ["final_answer", "parse_rating", "parse_word"]


@lru_cache(CACHED_REPLIES)
def final_answer(reply: str | None) -> str:
    """The reply as plain text, without its reasoning. Empty if there is none, or the reasoning never ends."""
    return plain_text(without_reasoning(reply or ""))
