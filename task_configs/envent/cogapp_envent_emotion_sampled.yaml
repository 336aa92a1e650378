include: cogapp_envent_emotion.yaml
task: cogapp_envent_emotion_sampled
description: The emotion that EnVent's readers infer, from 30 sampled replies.
method: sampled
