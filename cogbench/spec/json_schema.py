"""The task file's JSON Schema, for editors."""

from typing import Any

from cogbench.spec.schema import TaskSpec


def json_schema() -> dict[str, Any]:
    schema = TaskSpec.model_json_schema()
    # An editor sees one file, which may inherit the rest.
    whole = {"required": schema.pop("required")}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "anyOf": [whole, {"required": ["include"]}, {"required": ["task", "class", "extends"]}],
    }
