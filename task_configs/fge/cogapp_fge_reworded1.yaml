include: cogapp_fge.yaml
task: cogapp_fge_reworded1
description: FGE with the instruction reworded as a direct request.
template: reworded1.j2
