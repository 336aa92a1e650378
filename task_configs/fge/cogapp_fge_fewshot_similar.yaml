include: cogapp_fge.yaml
task: cogapp_fge_fewshot_similar
description: FGE, with its five most similar other stories as examples.
examples: {choice: similar}
