include: cogapp_fge.yaml
task: cogapp_fge_pairrank
description: FGE (corrected gold), by rankings of the ratings (Pair-Rank).
method: pairrank
metadata:
  version: 2
