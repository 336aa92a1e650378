include: cogapp_fge_paper.yaml
task: cogapp_fge_paper_reasoned
description: FGE (published gold), with reasoning before each rating.
method: reasoned
metadata:
  version: 1
