include: cogapp_fge.yaml
task: cogapp_fge_verbalized
description: FGE (corrected gold), by stated shares of people.
method: verbalized
metadata:
  version: 2
