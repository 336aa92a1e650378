include: cogapp_covidet.yaml
task: cogapp_covidet_reasoned
description: CovidET, with reasoning before each rating.
method: reasoned
metadata:
  version: 1
