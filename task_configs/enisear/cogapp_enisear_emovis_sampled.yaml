include: cogapp_enisear_emovis.yaml
task: cogapp_enisear_emovis_sampled
description: enISEAR with the emotion shown, from 30 sampled replies.
method: sampled
metadata:
  version: 2
