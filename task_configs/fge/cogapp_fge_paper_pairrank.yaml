include: cogapp_fge_paper.yaml
task: cogapp_fge_paper_pairrank
description: FGE (published gold), by rankings of the ratings (Pair-Rank).
method: pairrank
metadata:
  version: 2
