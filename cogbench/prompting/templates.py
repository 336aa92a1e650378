"""Jinja templates that render to chat messages, in the sandbox."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cogbench.errors import CogbenchError, excerpt
from cogbench.files import read_text
from cogbench.resources import PROMPTS

Message = dict[str, str]
_ROLES = ("system", "user", "assistant")


class Template:
    """`{% call message("user") %}...{% endcall %}` makes a message. With no such call, all is one user message."""

    def __init__(self, path: Path) -> None:
        self.path = path
        environment = ImmutableSandboxedEnvironment(
            loader=FileSystemLoader([self.path.parent, PROMPTS], encoding="utf-8-sig"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        with self._explained({}):
            self._template = environment.from_string(read_text(self.path))

    def text(self, variables: dict[str, Any]) -> str:
        with self._explained(variables):
            return self._template.render(variables).strip()

    def messages(self, variables: dict[str, Any]) -> list[Message]:
        messages: list[Message] = []

        def message(role: str, caller: Callable[[], str]) -> str:
            if role not in _ROLES:
                raise ValueError(f"a message's role is one of {', '.join(_ROLES)}, not {role!r}")
            if content := caller().strip():
                messages.append({"role": role, "content": content})
            return ""

        outside = self.text({**variables, "message": message})
        if outside and messages:
            raise CogbenchError(f"{self.path}: {excerpt(outside)} is outside every message. Move it into one.")
        if outside:
            return [{"role": "user", "content": outside}]
        if not messages or messages[-1]["role"] != "user":
            raise CogbenchError(f"{self.path} must end with a user message, for the model to answer.")
        return messages

    @contextmanager
    def _explained(self, variables: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except CogbenchError:
            raise
        except TemplateSyntaxError as error:
            raise CogbenchError(f"{error.filename or self.path}, line {error.lineno}: {error.message}") from None
        except TemplateNotFound as error:
            raise CogbenchError(f"{self.path} needs {error.name}, which is neither beside it nor built in.") from None
        except Exception as error:  # A template is a small program, and may raise anything.
            lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == "<template>"]
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            raise CogbenchError(f"{place}: {error}. A template may use: {', '.join(variables)}.") from None
