"""Which model a server really runs. It may be started again on the same address with another."""

from dataclasses import dataclass

import requests

from cogbench.errors import CogbenchError, excerpt


@dataclass
class ServedModel:
    """`name` is the one in the server's responses, if they have one."""

    name: str | None = None
    is_known: bool = False

    def watch(self, response: requests.Response) -> requests.Response:
        """Pass on a response, unless it comes from another model than the earlier ones."""
        body = response.json() if response.ok else None
        if isinstance(body, dict) and ("choices" in body or "content" in body):
            name = str(body["model"]) if body.get("model") else self.name
            if self.name not in (None, name):
                raise CogbenchError(
                    f"The server has changed its model from {excerpt(self.name)} to {excerpt(name)}. Serve one model, "
                    "or name one version in `model`. The same command goes on, and reuses only that model's work."
                )
            self.name, self.is_known = name, True
        return response
