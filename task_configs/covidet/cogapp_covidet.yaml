include: _data.yml
task: cogapp_covidet
description: CovidET, the 40 posts with two raters x 16 dimensions.
min_raters: 2
scale: {min: 1, max: 5}
# floor(x/2) + 1
recode: {1: 1, 2: 2, 3: 2, 4: 3, 5: 3, 6: 4, 7: 4, 8: 5, 9: 5}
dimensions:
  self_responsibility: {column: dim1}
  other_responsibility: {column: dim2}
  accept_consequence: {column: dim4}
  goal_relevance: {column: dim5}
  attention: {column: dim6}
  self_control: {column: dim8}
  other_control: {column: dim9}
  chance_control: {column: dim10}
  predict_consequence: {column: dim11}
  pleasantness: {column: dim13}
  goal_support: {column: dim15}
  social_norms: {column: dim18, reverse: true}
  familiarity: {column: dim20}
  effort: {column: dim21}
  standards: {column: dim23, reverse: true}
  predict_event: {column: dim24}
metadata:
  version: 1
