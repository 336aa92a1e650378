include: cogapp_envent.yaml
task: cogapp_envent_history
description: EnVent, prompted with each reader's own ratings of other texts.
history: true
