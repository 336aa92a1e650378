include: cogapp_envent.yaml
task: cogapp_envent_reasoned
description: EnVent, with reasoning before each rating.
method: reasoned
metadata:
  version: 1
