# The experiment of Hofmann et al. 2021, with the model as the annotator: the emotion hidden, and shown.
group: cogapp_annotation
task:
  - cogapp_enisear
  - cogapp_enisear_emovis
  - cogapp_envent_emohide
  - cogapp_envent_emovis
metadata:
  version: 1
