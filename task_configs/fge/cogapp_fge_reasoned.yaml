include: cogapp_fge.yaml
task: cogapp_fge_reasoned
description: FGE (corrected gold), with reasoning before each rating.
method: reasoned
metadata:
  version: 1
