include: cogapp_envent.yaml
task: cogapp_envent_reworded3
description: EnVent with the instruction reworded to be short and informal.
template: reworded3.j2
