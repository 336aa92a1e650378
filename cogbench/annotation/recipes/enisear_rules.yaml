include: enisear_majority.yaml
description: Table 4. Trained on labels by rule, and tested on the annotators' too.
train_on: rules
emotion: false
