task: cogapp_sample
class: !function cogbench.harness.AppraisalTask
task_alias: cogapp_sample (model-labelled, not a benchmark)
description: Twelve situations for trying cogbench out. Model-labelled, not a benchmark.
ratings: {file: model_labelled_ratings.csv}
texts: {file: situations.csv}
columns:
  id: id
  text: text
  rater: synthetic_rater
  profile: [age, gender, education, open, conventional, calm, anxious]
scale: {min: 1, max: 5}
dimensions: [suddenness, familiarity, pleasantness, self_responsibility, other_responsibility, self_control, effort]
show_kappas: false  # The raters are made up.
metadata:
  version: 1
