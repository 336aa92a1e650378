include: cogapp_envent.yaml
task: cogapp_envent_traits
description: EnVent, prompted with each reader's personality traits.
profile: [traits]
