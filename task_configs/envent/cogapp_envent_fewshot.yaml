include: cogapp_envent.yaml
task: cogapp_envent_fewshot
description: EnVent, with five fixed examples from the writers' ratings of the other texts.
examples: {task: _writers.yml, holdout: cogapp_envent}
