include: cogapp_envent.yaml
task: cogapp_envent_reworded1
description: EnVent with the instruction reworded as a direct request.
template: reworded1.j2
