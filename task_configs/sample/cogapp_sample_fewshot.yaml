include: cogapp_sample.yaml
task: cogapp_sample_fewshot
task_alias: cogapp_sample_fewshot (model-labelled, not a benchmark)
description: The sample, with five of its other situations as examples. Model-labelled, not a benchmark.
num_fewshot: 5
