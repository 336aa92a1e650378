include: _data.yml
task: cogapp_fge
description: FGE with the corrected gold, 200 stories x 14 dimensions, 6 to 11 raters each.
scale: {min: 1, max: 5}
# round(1 + 0.4x)
recode: {0: 1, 1: 1, 2: 2, 3: 2, 4: 3, 5: 3, 6: 3, 7: 4, 8: 4, 9: 5, 10: 5}
dimensions:
  suddenness:
  familiarity:
  predict_event: {column: expectedness}
  pleasantness:
  chance_responsibility: {column: agent_intention, reverse: true}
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
