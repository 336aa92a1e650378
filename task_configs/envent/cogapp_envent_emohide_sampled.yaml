include: cogapp_envent_emohide.yaml
task: cogapp_envent_emohide_sampled
description: EnVent with emotion words hidden, from 30 sampled replies.
method: sampled
metadata:
  version: 2
