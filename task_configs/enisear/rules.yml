# AutoAppr: the appraisals that an emotion implies. Hofmann, Troiano and Klinger 2021, Table 2, after Smith and
# Ellsworth 1985. Their "situational control" is the annotators' "circumstance".
dimensions: [attention, certainty, effort, pleasantness, responsibility_control, circumstance]
emotions:
  anger:    [1, 1, 1, 0, 0, 0]
  disgust:  [0, 1, 1, 0, 0, 0]
  fear:     [1, 0, 1, 0, 0, 1]
  guilt:    [0, 1, 1, 0, 1, 0]
  joy:      [1, 1, 0, 1, 1, 0]
  sadness:  [0, 1, 0, 0, 0, 1]
  shame:    [0, 0, 1, 0, 1, 0]
  surprise: [1, 0, 0, 1, 0, 1]
# Where labels by people keep these apart, a yes to either is a yes.
merged:
  responsibility_control: [responsibility, control]
