include: _data.yml
task: cogapp_fge_paper
description: FGE with the published gold and its two faults, for comparison with the paper.
scale: {min: 1, max: 5}
# ceil(x/2). The first fault: 0 is a rating, but is dropped as missing.
recode: {0: null, 1: 1, 2: 1, 3: 2, 4: 2, 5: 3, 6: 3, 7: 4, 8: 4, 9: 5, 10: 5}
# The second: agent_intention runs opposite to chance_responsibility, but is not reversed.
dimensions:
  suddenness:
  familiarity:
  predict_event: {column: expectedness}
  pleasantness:
  chance_responsibility: {column: agent_intention}
  self_responsibility: {column: self_cause}
  other_responsibility: {column: agent_cause}
  predict_consequence: {column: certainty}
  goal_support: {column: goal_consistency}
  self_control: {column: control}
  accept_consequence: {column: coping}
  standards: {column: self_consistency, reverse: true}
  social_norms: {column: moral, reverse: true}
  attention:
metadata:
  version: 1
