include: cogapp_envent.yaml
task: cogapp_envent_emohide
description: EnVent as its readers saw it, with emotion words hidden.
columns: {id: text_id, text: hidden_emo_text, rater: prolific_id, fields: [emotion]}
