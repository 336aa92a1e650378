include: cogapp_enisear.yaml
task: cogapp_enisear_emovis
description: enISEAR, with the writer's emotion shown to the model.
template: hofmann2021_emovis.j2
