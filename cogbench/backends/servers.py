"""lm-eval's API models: chat servers, completions servers and Anthropic."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import aiohttp
import requests

from cogbench.backends.backend import Backend
from cogbench.backends.model_record import record_of
from cogbench.backends.plain import PlainScorer, text_loglikelihood
from cogbench.backends.tokenizers import option, template_arguments, token_layout
from cogbench.engines.interface import CannotScore, Engine, Logprobs
from cogbench.engines.layout import Layout
from cogbench.engines.queries import Query
from cogbench.engines.server import dialects
from cogbench.engines.server.chat_engine import ChatEngine
from cogbench.engines.server.client import Client, Refused
from cogbench.engines.server.sampler import ServerSampler
from cogbench.engines.server.served_model import ServedModel
from cogbench.engines.text_engine import TextEngine
from cogbench.engines.thinking import THINK_END
from cogbench.engines.token_engine import TokenEngine
from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Arguments, concurrency, request_body
from cogbench.provenance import ModelRecord
from cogbench.secrets import is_secret, secrets_in

_SHORTEST_KEY = 6
# About two minutes of waiting. A wrong address is still reported at once.
_ATTEMPTS_ONCE_CONNECTED = 8
_NO_ECHO = "the server does not echo a prompt with its log-probabilities"


class CompletionsServer(Backend):
    lm_classes: ClassVar[tuple[str, ...]] = ("TemplateAPI",)
    dialect: ClassVar[dialects.Dialect] = dialects.UNKNOWN
    is_chat: ClassVar[bool] = False

    def engines(self) -> list[Engine]:
        lm = self.lm
        if hasattr(lm.tokenizer, "get_chat_template"):
            # lm-eval stores add_bos_token=False where the user has said nothing.
            layout = token_layout(lm, self.arguments, lm.add_bos_token or None)
            scorer = _EchoScorer(lm, self._attempts)
            return [TokenEngine(layout=layout, scorer=scorer, context_length=lm.max_length, **self._connection(None))]
        if lm.tokenizer_backend == "tiktoken":
            return [
                TextEngine(layout=Layout(), loglikelihood=partial(text_loglikelihood, lm), **self._connection(None))
            ]
        raise CogbenchError(
            "A completions server does not apply the chat template, so cogbench needs the model's tokenizer. "
            "Add tokenizer_backend=huggingface,tokenizer=NAME to --model_args, or use --model local-chat-completions."
        )

    @cached_property
    def record(self) -> ModelRecord:
        """A header may choose the deployment, so every header that is not an API key is part of the hash."""
        headers = {name: value for name, value in self.lm.header.items() if not is_secret(name)}
        return record_of(self.lm, self.arguments, self.lm.model, contents=[self.lm.base_url, headers])

    def served_model(self) -> str | None:
        if not self._served.is_known:
            self._connection({} if self.is_chat else None)["sampler"].greet()
        return self._served.name

    @cached_property
    def _served(self) -> ServedModel:
        return ServedModel()

    @property
    def _attempts(self) -> int:
        chosen = "max_retries" in self.arguments
        return self.lm.max_retries if chosen else max(self.lm.max_retries, _ATTEMPTS_ONCE_CONNECTED)

    def _connection(self, template_args: Arguments | None) -> dict[str, Any]:
        """The engine's sampler and batch sizes."""
        lm = self.lm
        if not lm.base_url:
            raise CogbenchError("Give the server's address as base_url=URL in --model_args.")

        def send(url: str, body: Arguments) -> requests.Response:
            verify = lm.ca_cert_path or lm.verify_certificate
            return requests.post(url, json=body, headers=lm.header, verify=verify, timeout=lm.timeout)

        def post(content: Any, parameters: Arguments) -> requests.Response:
            return send(lm.base_url, request_body(lm, content, parameters))

        def post_to(endpoint: str, body: Arguments) -> requests.Response:
            url, found = re.subn(r"(/v1)?/chat/completions/?", f"/{endpoint}", lm.base_url)
            if not found:
                raise Refused(f"`base_url` does not show where /{endpoint} is")
            return send(url, {"model": lm.model} | body)

        given = [str(value).removeprefix("Bearer ") for value in (*lm.header.values(), *secrets_in(lm.base_url))]
        client = Client(
            lambda *request: self._served.watch(post(*request)),
            post_to,
            (lm.max_retries, self._attempts),
            [key for key in given if len(key) >= _SHORTEST_KEY],
        )
        # Enough to keep every connection busy until nearly the end of a batch.
        prompts = max(16, 4 * concurrency(lm))
        sampler = ServerSampler(client, concurrency(lm), template_args, self.dialect)
        api = "chat" if self.is_chat else "completions"
        return {"sampler": sampler, "api": api, "prompts_per_scoring": prompts, "prompts_per_sampling": prompts}


class ChatServer(CompletionsServer):
    lm_classes: ClassVar[tuple[str, ...]] = ("LocalChatCompletion",)
    is_chat = True

    def engines(self) -> list[Engine]:
        think_end = option(self.lm, self.arguments, "think_end_token")
        template_args = {"enable_thinking": bool(think_end), **template_arguments(self.lm, self.arguments)}
        if not (think_end and isinstance(think_end, str)):  # Without the tokenizer, a token's number says nothing.
            think_end = THINK_END if template_args["enable_thinking"] else None
        layout = Layout("the server's chat template", list, think_end)
        return [ChatEngine(layout=layout, **self._connection(template_args))]


class Anthropic(ChatServer):
    lm_classes = ("AnthropicChat",)
    dialect = dialects.ANTHROPIC


class _EchoScorer(PlainScorer):
    """lm-eval asks the server to echo the prompt with its log-probabilities."""

    def __init__(self, lm: Any, attempts_once_connected: int) -> None:
        super().__init__(lm, queries_at_once=4 * concurrency(lm))
        self._attempts, self._cannot_echo = attempts_once_connected, False

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        if self._cannot_echo:
            raise CannotScore(_NO_ECHO)
        try:
            logprobs = super().__call__(queries)
            # Without an echo there is nothing to sum, and lm-eval takes every answer for certain.
            self._cannot_echo = not logprobs.any()
        except (requests.RequestException, aiohttp.ClientError, TimeoutError, LookupError, TypeError) as error:
            # A server that has echoed can do it again, so for that one this is a fault, and no reason to do without.
            self._cannot_echo = "max_retries" not in self.overrides and not _is_outage(error)
            if not self._cannot_echo:
                raise CogbenchError(
                    f"The server gave no log-probabilities ({type(error).__name__}). Check `base_url` and `model`. "
                    "The same command goes on with the run."
                ) from None
        if self._cannot_echo:
            raise CannotScore(_NO_ECHO)
        self.overrides["max_retries"] = self._attempts
        return logprobs


def _is_outage(error: Exception) -> bool:
    """Whether the server failed to answer, as against refusing the request or answering in another form."""
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    return not isinstance(error, LookupError | TypeError) and status not in (400, 422)
