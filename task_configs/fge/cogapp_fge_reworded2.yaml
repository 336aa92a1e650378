include: cogapp_fge.yaml
task: cogapp_fge_reworded2
description: FGE with the instruction reworded as a formal questionnaire.
template: reworded2.j2
