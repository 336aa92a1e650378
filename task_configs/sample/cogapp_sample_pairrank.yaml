include: cogapp_sample.yaml
task: cogapp_sample_pairrank
task_alias: cogapp_sample_pairrank (model-labelled, not a benchmark)
description: The sample, by rankings of the ratings (Pair-Rank). Model-labelled, not a benchmark.
method: pairrank
metadata:
  version: 2
