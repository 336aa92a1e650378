include: cogapp_fge.yaml
task: cogapp_fge_sampled
description: FGE (corrected gold), by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
