"""The README of a trained model."""

import yaml

from cogbench.finetune.checkpoint import CheckpointInfo
from cogbench.finetune.lora_info import LoraInfo


def model_card(config: CheckpointInfo) -> str:
    # The hub refuses a card whose `base_model` is not one of its own models.
    bases = {"base_model": config.base_models} if config.base_models else {}
    header = yaml.safe_dump({"library_name": "cogbench", **bases})
    is_one_scale = all(one.ordered and one.scale in (None, config.scale) for one in config.dimensions)
    scale = f", from {config.scale}," * is_one_scale
    return f"""---
{header}---

# An appraisal encoder

Given a text, it predicts the distribution of people's ratings{scale} on: {", ".join(config.statements)}.

```sh
cogbench predict MODEL texts.csv --wide
lm_eval --model cogbench-encoder --model_args pretrained=MODEL --tasks TASK
```

MODEL is this folder, or its name on the Hugging Face hub.

{_training_and_limits(config, config.temperature)}"""


def lora_card(config: LoraInfo) -> str:
    base, commit = config.base_model
    header = yaml.safe_dump(
        {"library_name": "peft", "tags": ["cogbench"], **({"base_model": [base]} if commit else {})}
    )
    return f"""---
{header}---

# An appraisal adapter for {base}

With this LoRA adapter, the model's probabilities of the answers predict the distribution of people's ratings.

```sh
lm_eval --model hf --model_args pretrained={base},peft=ADAPTER --tasks TASK
lm_eval --model vllm --model_args pretrained={base},lora_local_path=ADAPTER --tasks TASK
```

ADAPTER is this folder.

{_training_and_limits(config, temperature=1)}"""


def _training_and_limits(config: CheckpointInfo | LoraInfo, temperature: float) -> str:
    recipe, data = config.recipe, config.data
    keys = recipe.model_dump(mode="json", exclude_none=True, exclude={"include", "extends"})
    settings = yaml.safe_dump(keys, sort_keys=False)
    return f"""## Training

cogbench {config.cogbench_version} trained it on {data["train"]:,} examples of `{data["task"]}`. {data["description"]}

On the {data["validation"]:,} validation examples, which chose the epoch, and at temperature {temperature:.3f},
the measured ranked probability score is {config.validation["rps"]:.4f},
and the squared error {config.validation["mse"]:.4f}.

```yaml
{settings}```

## Limits

It reflects the people, the language and the kind of text that it was trained on. It describes how a group would rate a
text, and is no assessment of any person. The terms of the base model and of the training data apply.
"""
