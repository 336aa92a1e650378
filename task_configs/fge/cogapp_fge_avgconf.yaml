include: cogapp_fge.yaml
task: cogapp_fge_avgconf
description: FGE (corrected gold), by ratings with a confidence (Avg-Conf).
method: avgconf
metadata:
  version: 2
