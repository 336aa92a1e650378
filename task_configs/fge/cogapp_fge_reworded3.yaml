include: cogapp_fge.yaml
task: cogapp_fge_reworded3
description: FGE with the instruction reworded to be short and informal.
template: reworded3.j2
