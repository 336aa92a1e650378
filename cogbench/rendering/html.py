"""Self-contained pages: figures and downloads are data URLs, so nothing is fetched."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_MEDIA = {
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
    "csv": "text/csv",
    "md": "text/markdown",
    "tex": "text/x-tex",
}


def render(template: str, **variables: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("pages")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["data_url"] = lambda data, form: f"data:{_MEDIA[form]};base64,{b64encode(data).decode()}"
    return environment.get_template(template).render(variables)
