include: cogapp_covidet.yaml
task: cogapp_covidet_sampled
description: CovidET, by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
