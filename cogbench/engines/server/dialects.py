"""What each kind of server must be sent for pure temperature sampling, and what it cannot be told."""

from dataclasses import dataclass, field
from typing import Any

import requests

_STANDARD = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_EXTENDED = _STANDARD | {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
_TRUNCATION = ("top_k", "min_p", "repetition_penalty")


@dataclass(frozen=True)
class Dialect:
    """The parameters of one kind of server.

    Attributes:
        neutral: the values that turn the server's own defaults off.
        always: goes with every request.
        no_thinking: turns reasoning off, where the server does not pass `chat_template_kwargs` on.
        thinking: turns it on, on such a server.
        spellings: the server's names for ours.
        lacks: parameters that it has no use for.
        unverified: those whose effect cannot be vouched for, because the server may ignore them or has no switch.
    """

    name: str
    neutral: dict[str, Any]
    always: dict[str, dict[str, Any]] = field(default_factory=dict)
    no_thinking: dict[str, Any] | None = None
    thinking: dict[str, Any] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    unverified: tuple[str, ...] = ()


UNKNOWN = Dialect("server", _EXTENDED, unverified=(*_TRUNCATION, "chat_template_kwargs", "skip_special_tokens"))
VLLM = Dialect("vLLM server", _EXTENDED)
LLAMA_CPP = Dialect(
    "llama.cpp server",
    # Naming the samplers turns its other ones off, and applies the temperature first, as transformers does.
    _EXTENDED | {"samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"], "mirostat": 0},
    spellings={"repetition_penalty": "repeat_penalty"},
    unverified=("skip_special_tokens",),
)
OLLAMA = Dialect(
    "Ollama server",
    _STANDARD,
    no_thinking={"reasoning_effort": "none"},
    lacks=(*_TRUNCATION, "n"),
    unverified=_TRUNCATION,
)
OPENROUTER = Dialect(
    "OpenRouter",
    _EXTENDED | {"top_k": 0},
    # Or it may pick a provider that ignores some of them.
    always={"provider": {"require_parameters": True}},
    no_thinking={"reasoning": {"enabled": False}},
    thinking={"reasoning": {"enabled": True}},
    lacks=("n",),
)
ANTHROPIC = Dialect("Anthropic", {}, no_thinking={}, lacks=("repetition_penalty", "n", "seed"))


def recognise(response: requests.Response) -> Dialect | None:
    body = response.json()
    fingerprint = str(body.get("system_fingerprint"))
    if response.headers.get("Server") == "llama.cpp" or "timings" in body:
        return LLAMA_CPP
    if fingerprint == "fp_ollama":
        return OLLAMA
    if "openrouter" in response.url or ("provider" in body and str(body.get("id")).startswith("gen-")):
        return OPENROUTER
    return VLLM if fingerprint.startswith("vllm-") else None
