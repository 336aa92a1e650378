include: cogapp_envent.yaml
task: cogapp_envent_avgconf
description: EnVent, by ratings with a confidence (Avg-Conf).
method: avgconf
metadata:
  version: 2
