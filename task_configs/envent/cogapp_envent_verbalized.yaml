include: cogapp_envent.yaml
task: cogapp_envent_verbalized
description: EnVent, by stated shares of people.
method: verbalized
metadata:
  version: 2
