include: cogapp_fge_native.yaml
task: cogapp_fge_native_sampled
description: FGE on its own questions, by the paper's 30 sampled replies.
method: sampled
metadata:
  version: 2
