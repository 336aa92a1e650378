include: cogapp_envent_emovis.yaml
task: cogapp_envent_emovis_sampled
description: EnVent with the emotion shown, from 30 sampled replies.
method: sampled
metadata:
  version: 2
