description: Tables 6 and 7. Trained on the majority of enISEAR's three annotators.
corpus: enisear
labels:
  majority: {task: cogapp_enisear}
  emohide: {task: cogapp_enisear, rater: a2}
train_on: majority
emotion: true
