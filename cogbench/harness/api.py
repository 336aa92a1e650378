"""Requests to the server behind one of lm-eval's API models."""

import json
from functools import partial
from typing import Any

import requests
from lm_eval.models.api_models import JsonChatStr

from cogbench.engines.interface import THINK_END
from cogbench.engines.server import Server
from cogbench.errors import CogbenchError
from cogbench.secrets import secrets_in

_SHORTEST_KEY = 6
# About two minutes of waiting. A wrong address is still reported at once.
ATTEMPTS_ONCE_CONNECTED = 8


def server_for(lm: Any, attempts: int, think_end: str | None, template_args: dict[str, Any] | None = None) -> Server:
    given = [*lm.header.values(), *secrets_in(lm.base_url)]
    keys = [word for value in given if len(word := str(value).removeprefix("Bearer ")) >= _SHORTEST_KEY]
    optional = {"chat_template_kwargs": template_args} if template_args else {}
    return Server(partial(_post, lm, think_end), lm._concurrent, (lm.max_retries, attempts), keys, optional)


def _post(lm: Any, think_end: str | None, content: Any, options: dict[str, Any]) -> list[str | None]:
    """As lm-eval's `model_call`, but with the caller's seed, and with the reasoning left in the reply."""
    message = lm.create_message([JsonChatStr(json.dumps(content)) if isinstance(content[0], dict) else content])
    generation = {name: value for name, value in {**options, "until": []}.items() if name != "seed"}
    payload = lm._create_payload(message, generate=True, gen_kwargs=generation, seed=options.get("seed"), eos=None)
    if payload.get("temperature", options["temperature"]) != options["temperature"]:
        raise CogbenchError(
            f"lm-eval's {type(lm).__name__} would sample {lm.model} at temperature {payload['temperature']}, not "
            f"{options['temperature']}. Use that temperature, or --model local-chat-completions with a `base_url`."
        )
    payload = {name: value for name, value in payload.items() if value not in (None, [])}
    response = requests.post(
        lm.base_url, json=payload, headers=lm.header, verify=lm.verify_certificate, timeout=lm.timeout
    )
    response.raise_for_status()
    body = response.json()
    try:
        if "choices" not in body:  # Another protocol, or an error that was sent as a success.
            return [body["content"][-1]["text"]]
        return [_reply(choice, think_end) for choice in sorted(body["choices"], key=lambda one: one.get("index", 0))]
    except (LookupError, TypeError, AttributeError):
        raise requests.RequestException(response=response) from None


def _reply(choice: dict[str, Any], think_end: str | None) -> str | None:
    text = choice["message"].get("content") if "message" in choice else choice["text"]
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    # A server may have taken the reasoning out. If the reply was cut short, it may instead be all reasoning.
    return THINK_END + text if text and think_end and choice.get("finish_reason") != "length" else text
