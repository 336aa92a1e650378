include: cogapp_envent_demo.yaml
task: cogapp_envent_demo_sampled
description: EnVent with each reader's demographics, by 6 sampled replies a reader.
method: sampled
metadata:
  version: 2
