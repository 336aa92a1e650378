include: enisear_majority.yaml
description: Table 3. Trained on one annotator, who did not see the emotion.
train_on: emohide
emotion: false
