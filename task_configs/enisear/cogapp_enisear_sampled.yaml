include: cogapp_enisear.yaml
task: cogapp_enisear_sampled
description: enISEAR with the emotion hidden, from 30 sampled replies.
method: sampled
metadata:
  version: 2
