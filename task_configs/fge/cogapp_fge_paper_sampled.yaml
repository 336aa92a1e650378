include: cogapp_fge_paper.yaml
task: cogapp_fge_paper_sampled
description: FGE (published gold), by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
