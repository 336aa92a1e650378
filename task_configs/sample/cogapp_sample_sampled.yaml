include: cogapp_sample.yaml
task: cogapp_sample_sampled
task_alias: cogapp_sample_sampled (model-labelled, not a benchmark)
description: The sample, by the paper's 30 sampled replies. Model-labelled, not a benchmark.
method: sampled
metadata:
  version: 2
