"""The settings of a run that are not the defaults. They stand in its row, and make it a system of its own."""

import json
from collections.abc import Iterator
from typing import Any

from cogbench.methods import METHODS
from cogbench.methods.method import SamplingMethod
from cogbench.provenance import Provenance, last_part
from cogbench.spec.examples import Examples
from cogbench.spec.schema import Settings, TaskSpec

_PLAIN_SETTINGS = ("temperature", "top_k", "top_p", "repetition_penalty")


def settings_of(record: Provenance, spec: TaskSpec) -> dict[str, Any]:
    """A flat dictionary, in which a nested parameter has a dotted name."""
    defaults = Settings().model_dump(include=set(_PLAIN_SETTINGS)) | _sampling_defaults(record, spec)
    defaults |= {"thinking": False, "quantization": None, "refused": [], "unverified": []}
    defaults |= {"top_logprobs": None}
    stored = record.to_dict()
    changed = {name: stored[name] for name in sorted(defaults) if stored.get(name, defaults[name]) != defaults[name]}
    template_args = dict(record.chat_template_args or {})
    if template_args.get("enable_thinking") in (False, record.thinking):
        template_args.pop("enable_thinking", None)
    model_args = {name: value for name, value in (record.model_args or {}).items() if name != "base_url"}
    changed |= {"extra_body": record.extra_body or {}, "chat_template_args": template_args}
    return dict(_flattened(model_args | changed | _examples(record) | _calibrator(record)))


def described(settings: dict[str, Any]) -> list[str]:
    return [f"{name}={_as_text(value)}" for name, value in settings.items()]


def _sampling_defaults(record: Provenance, spec: TaskSpec) -> dict[str, Any]:
    """The defaults of the sampling settings, which depend on the method and the model."""
    kind = METHODS.get(record.method or "")
    if not kind or not issubclass(kind, SamplingMethod):
        return {"samples": None, "max_gen_toks": None, "prefill": False}
    sampling = kind(spec, Settings()).sampling
    defaults: dict[str, Any] = {"samples": sampling.replies, "constrained": sampling.grammar is not None}
    if not record.constrained:
        defaults["max_gen_toks"] = sampling.free_tokens(thinking=bool(record.thinking))
        # A model without a chat template always gets the opening.
        if not (record.layout or "").startswith("plain text"):
            defaults["prefill"] = False
    return defaults


def _examples(record: Provenance) -> dict[str, Any]:
    """Their number is always given. Tasks with other examples share a table, so the task's own choice is no default."""
    if not (shown := record.examples):
        return {}
    changed = {key: value for key in ("choice", "seed") if (value := getattr(shown, key)) != getattr(Examples(), key)}
    return {"num_fewshot": shown.count, "examples": changed}


def _calibrator(record: Provenance) -> dict[str, Any]:
    """Name the task or model that a calibrator was fitted on, if it is not the run's own."""
    if not (fitted_on := record.calibration and record.calibration.fitted_on):
        return {}
    own = {"task": record.task, "model": record.model and last_part(record.model)}
    return {"calibrator": {key: name for key in own if (name := getattr(fitted_on, key)) and name != own[key]}}


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in sorted(settings):
        if isinstance(value := settings[name], dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
