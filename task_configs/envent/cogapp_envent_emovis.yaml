include: cogapp_envent_emohide.yaml
task: cogapp_envent_emovis
description: EnVent as its readers saw it, and a line that names the writer's emotion.
template: zhou2025_emovis.j2
