include: cogapp_sample.yaml
task: cogapp_sample_demo_traits
task_alias: cogapp_sample_demo_traits (model-labelled, not a benchmark)
description: The sample, prompted with each synthetic rater's profile. Model-labelled, not a benchmark.
profile: [demo, traits]
