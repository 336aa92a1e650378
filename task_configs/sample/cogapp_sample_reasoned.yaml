include: cogapp_sample.yaml
task: cogapp_sample_reasoned
task_alias: cogapp_sample_reasoned (model-labelled, not a benchmark)
description: The sample, with reasoning before each rating. Model-labelled, not a benchmark.
method: reasoned
metadata:
  version: 1
