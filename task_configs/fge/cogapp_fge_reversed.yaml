include: cogapp_fge.yaml
task: cogapp_fge_reversed
description: FGE with the scale shown in reverse, so that 1 means "Extremely".
option_order: reversed
