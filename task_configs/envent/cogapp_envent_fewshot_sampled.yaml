include: cogapp_envent_fewshot.yaml
task: cogapp_envent_fewshot_sampled
description: EnVent with five fixed examples, by 30 sampled replies.
method: sampled
