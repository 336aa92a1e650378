"""The layout of a model whose transformers tokenizer is at hand."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from cogbench.engines.token_layout import TokenLayout
from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Arguments


def option(lm: Any, arguments: Arguments, name: str) -> Any:
    """Some of lm-eval's models keep an argument as an attribute, and others drop it."""
    return arguments.get(name) if getattr(lm, name, None) is None else getattr(lm, name)


def template_arguments(lm: Any, arguments: Arguments) -> Arguments:
    thinking = option(lm, arguments, "enable_thinking")
    given = arguments.get("chat_template_args", {}) | (getattr(lm, "chat_template_args", None) or {})
    return given | ({} if thinking is None else {"enable_thinking": thinking})


def token_layout(lm: Any, arguments: Arguments, add_bos: bool | None) -> TokenLayout:
    tokenizer, think_end = _transformers_tokenizer(lm.tokenizer, arguments), option(lm, arguments, "think_end_token")
    template = getattr(lm, "hf_chat_template", None) or getattr(getattr(lm, "processor", None), "chat_template", None)
    return TokenLayout(
        tokenizer,
        seq2seq=getattr(lm, "backend", None) == "seq2seq",
        add_bos=add_bos,
        template=template or (None if tokenizer.chat_template else _processors_template(tokenizer, arguments)),
        template_args=template_arguments(lm, arguments),
        think_end=tokenizer.decode([think_end]) if isinstance(think_end, int) else think_end,
    )


def _processors_template(tokenizer: Any, arguments: Arguments) -> str | None:
    """A vision model may keep its chat template in a file that only its processor reads."""
    from transformers.utils import cached_file

    with suppress(OSError, ValueError, TypeError):
        path = cached_file(tokenizer.name_or_path, "chat_template.json", revision=arguments.get("revision"))
        return json.loads(Path(path).read_text(encoding="utf-8"))["chat_template"]
    return None


def _transformers_tokenizer(tokenizer: Any, arguments: Arguments) -> Any:
    """Mistral's own tokenizers have no template as text. The same model's transformers tokenizer has the same ids."""
    from transformers import AutoTokenizer

    from cogbench.internals.transformers import mistral_tokenizer_folder

    if not (folder := mistral_tokenizer_folder(tokenizer)):
        return tokenizer
    # The folder is complete for a local model. From the hub, only Mistral's own file may have been fetched.
    for source in (folder, arguments.get("pretrained", folder)):
        with suppress(OSError, ValueError):
            if (own := AutoTokenizer.from_pretrained(source, mistral_format=False)).chat_template:
                return own
    raise CogbenchError(
        "This model's tokenizer is in Mistral's format, and has no chat template for transformers. "
        "Give one that has as tokenizer=NAME in --model_args, or serve the model and run a _sampled task."
    )
