include: cogapp_fge.yaml
task: cogapp_fge_fewshot
description: FGE, with five of its other stories as fixed examples.
num_fewshot: 5
