include: cogapp_sample_demo_traits.yaml
task: cogapp_sample_demo_traits_sampled
task_alias: cogapp_sample_demo_traits_sampled (model-labelled, not a benchmark)
description: The sample with profiles, by 6 sampled replies a rater. Model-labelled, not a benchmark.
method: sampled
metadata:
  version: 2
