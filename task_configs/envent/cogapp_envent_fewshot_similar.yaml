include: cogapp_envent.yaml
task: cogapp_envent_fewshot_similar
description: EnVent, with the writers' ratings of the five most similar other texts.
examples: {task: _writers.yml, holdout: cogapp_envent, choice: similar}
