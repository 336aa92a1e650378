include: cogapp_sample.yaml
task: cogapp_sample_avgconf
task_alias: cogapp_sample_avgconf (model-labelled, not a benchmark)
description: The sample, by ratings with a confidence (Avg-Conf). Model-labelled, not a benchmark.
method: avgconf
metadata:
  version: 2
