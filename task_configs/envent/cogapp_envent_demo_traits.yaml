include: cogapp_envent.yaml
task: cogapp_envent_demo_traits
description: EnVent, prompted with each reader's demographics and traits.
profile: [demo, traits]
