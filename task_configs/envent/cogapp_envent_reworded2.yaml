include: cogapp_envent.yaml
task: cogapp_envent_reworded2
description: EnVent with the instruction reworded as a formal questionnaire.
template: reworded2.j2
