include: cogapp_xenvent.yaml
task: cogapp_xenvent_sampled
description: x-enVENT, by 30 sampled replies.
method: sampled
