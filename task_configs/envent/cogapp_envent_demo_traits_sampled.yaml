include: cogapp_envent_demo_traits.yaml
task: cogapp_envent_demo_traits_sampled
description: EnVent with each reader's demographics and traits, by 6 sampled replies a reader.
method: sampled
metadata:
  version: 2
