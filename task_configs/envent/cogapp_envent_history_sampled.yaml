include: cogapp_envent_history.yaml
task: cogapp_envent_history_sampled
description: EnVent with each reader's history, by 6 sampled replies a reader.
method: sampled
