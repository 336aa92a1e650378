include: cogapp_covidet.yaml
task: cogapp_covidet_pairrank
description: CovidET, by rankings of the ratings (Pair-Rank).
method: pairrank
metadata:
  version: 2
