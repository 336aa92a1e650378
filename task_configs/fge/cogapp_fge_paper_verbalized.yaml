include: cogapp_fge_paper.yaml
task: cogapp_fge_paper_verbalized
description: FGE (published gold), by stated shares of people.
method: verbalized
metadata:
  version: 2
