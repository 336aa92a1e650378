include: cogapp_envent.yaml
task: cogapp_envent_reversed
description: EnVent with the scale shown in reverse, so that 1 means "Extremely".
option_order: reversed
