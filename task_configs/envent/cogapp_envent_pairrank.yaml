include: cogapp_envent.yaml
task: cogapp_envent_pairrank
description: EnVent, by rankings of the ratings (Pair-Rank).
method: pairrank
metadata:
  version: 2
