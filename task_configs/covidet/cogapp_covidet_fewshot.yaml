include: cogapp_covidet.yaml
task: cogapp_covidet_fewshot
description: CovidET, with five of its other posts as fixed examples.
num_fewshot: 5
