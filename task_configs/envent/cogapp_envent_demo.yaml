include: cogapp_envent.yaml
task: cogapp_envent_demo
description: EnVent, prompted with each reader's demographics.
profile: [demo]
