"""The terms of a run's requests: what cogbench wants to send, and how much of it the server accepts."""

from collections.abc import Callable
from typing import Any

from cogbench.engines.interface import Sampling
from cogbench.engines.server.client import Completion, Refused
from cogbench.engines.server.dialects import Dialect
from cogbench.errors import CogbenchError, excerpt

Terms = dict[str, Any]
"""Parameters by name. "n" is the most replies to one request, and "system" says that a system message is kept."""

LENGTH_LIMITS = ("max_tokens", "max_completion_tokens")
_REPLIES_PER_REQUEST = (128, 8, 4, 2)
_OWN_SETTINGS = {"temperature", "top_k", "top_p", "repetition_penalty", "seed", "n", "stream", *LENGTH_LIMITS}
_OWN_PARTS = {"model", "messages", "prompt", "system", "chat_template_kwargs"}


def check_extra(sampling: Sampling) -> None:
    if clashing := sorted(_OWN_SETTINGS & sampling.extra.keys()):
        raise CogbenchError(
            f"`extra_body` cannot set {clashing[0]}, which cogbench sends itself. "
            "Use the settings temperature, top_k, top_p, repetition_penalty, seed, samples and max_gen_toks."
        )
    if clashing := sorted(_OWN_PARTS & sampling.extra.keys()):
        raise CogbenchError(
            f"`extra_body` cannot set {clashing[0]}, which cogbench sends itself. The task's `template` gives the "
            "prompt. Give `model`, `enable_thinking` and `chat_template_args` in --model_args."
        )


def demands(sampling: Sampling, dialect: Dialect) -> Terms:
    """What the user has set. It is never given up."""
    defaults = Sampling(sampling.replies)
    names = ("temperature", "top_k", "top_p", "repetition_penalty")
    chosen = {name: getattr(sampling, name) for name in names if getattr(sampling, name) != getattr(defaults, name)}
    if lacking := [name for name in chosen if name in dialect.lacks]:
        raise CogbenchError(f"{dialect.name} has no `{lacking[0]}`. Leave it out, or use a server such as vLLM.")
    return _spelt(chosen, dialect) | sampling.extra


def wishes(sampling: Sampling, dialect: Dialect, switches: Terms) -> Terms:
    """What makes sampling pure, repeatable and cheap. `switches` turn thinking on or off."""
    wanted = {"temperature": sampling.temperature, "system": True, "seed": True, **dialect.neutral, **switches}
    if sampling.temperature:
        wanted["n"] = _REPLIES_PER_REQUEST[0]
    return _spelt({name: value for name, value in wanted.items() if name not in dialect.lacks}, dialect)


def negotiate(send: Callable[[Terms], Completion], wished: Terms, demanded: Terms) -> tuple[Terms, Completion]:
    """Find the most that the server accepts, and return it with the server's replies under it.

    A complaint may name nothing, or use another name, so after a refusal each parameter is tried by itself.
    It gets two tries, since a passing fault can look like a refusal.
    """
    complaints: list[Refused] = []

    def first_accepted(*candidates: Terms) -> tuple[Terms, Completion] | None:
        for terms in candidates:
            try:
                return terms, send(terms)
            except Refused as complaint:
                complaints.append(complaint)
        return None

    wanted = wished | demanded
    if accepted := first_accepted({LENGTH_LIMITS[0]: True, **wanted}):
        return accepted
    if not (accepted := first_accepted(*({name: True} for name in LENGTH_LIMITS))):
        raise complaints[1]
    for name in dict.fromkeys([*demanded, *wished]):
        values = _REPLIES_PER_REQUEST if name == "n" else [wanted[name]] * 2
        more = first_accepted(*(accepted[0] | {name: value} for value in values))
        if not more and name in demanded:
            raise CogbenchError(
                f"The server refuses `{name}`, with {excerpt(complaints[-1], 400)}. "
                "Leave it out of --gen_kwargs or --model_args, or give it another value."
            )
        accepted = more or accepted
    return accepted


def _spelt(terms: Terms, dialect: Dialect) -> Terms:
    return {dialect.spellings.get(name, name): value for name, value in terms.items()}
