include: cogapp_envent_traits.yaml
task: cogapp_envent_traits_sampled
description: EnVent with each reader's personality traits, by 6 sampled replies a reader.
method: sampled
metadata:
  version: 2
