include: cogapp_envent_emohide.yaml
task: cogapp_envent_emotion
description: Which of 13 emotions do EnVent's readers infer? 1,200 texts with emotion words hidden, five readers each.
scale: null
dimensions:
  emotion:
    column: annotator_emotion
    statement: Which emotion do you think the writer felt when the event happened?
    choices:
      anger: anger
      boredom: boredom
      disgust: disgust
      fear: fear
      guilt: guilt
      joy: joy
      pride: pride
      relief: relief
      sadness: sadness
      shame: shame
      surprise: surprise
      trust: trust
      no-emotion: no emotion
template: envent_emotion.j2
metadata:
  version: 1
