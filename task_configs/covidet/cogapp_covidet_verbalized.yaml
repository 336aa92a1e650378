include: cogapp_covidet.yaml
task: cogapp_covidet_verbalized
description: CovidET, by stated shares of people.
method: verbalized
metadata:
  version: 2
