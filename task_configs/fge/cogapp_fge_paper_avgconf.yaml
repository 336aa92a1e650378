include: cogapp_fge_paper.yaml
task: cogapp_fge_paper_avgconf
description: FGE (published gold), by ratings with a confidence (Avg-Conf).
method: avgconf
metadata:
  version: 2
