include: cogapp_envent.yaml
task: cogapp_envent_sampled
description: EnVent, by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
