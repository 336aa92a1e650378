include: cogapp_sample.yaml
task: cogapp_sample_history
task_alias: cogapp_sample_history (model-labelled, not a benchmark)
description: The sample, with each synthetic rater's other ratings. Model-labelled, not a benchmark.
history: true
