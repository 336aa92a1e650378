include: cogapp_sample.yaml
task: cogapp_sample_verbalized
task_alias: cogapp_sample_verbalized (model-labelled, not a benchmark)
description: The sample, by stated shares of people. Model-labelled, not a benchmark.
method: verbalized
metadata:
  version: 2
