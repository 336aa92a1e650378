include: cogapp_covidet_native.yaml
task: cogapp_covidet_native_sampled
description: CovidET on its own questions, by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
