include: cogapp_covidet.yaml
task: cogapp_covidet_avgconf
description: CovidET, by ratings with a confidence (Avg-Conf).
method: avgconf
metadata:
  version: 2
