task: cogapp_envent
class: !function cogbench.harness.AppraisalTask
description: EnVent, 1,200 situations x 21 dimensions, five readers each.
ratings:
  file: envent/enVent_val_Data.csv
  url: https://raw.githubusercontent.com/aminbana/emo-llm/8d4ed2312aa7ac8783552ba3614d798e45462711/data/enVent_val_Data.csv
  sha256: 395c940e4f4189ff170201ea71c9120935c8ab01307a99b707f09e75b60973f0
texts:
  file: envent/enVent_gen_Data.csv
  url: https://raw.githubusercontent.com/aminbana/emo-llm/8d4ed2312aa7ac8783552ba3614d798e45462711/data/enVent_gen_Data.csv
  sha256: 941683c991923cdecf2953c4c945227bbbd3678b96139564c7ed68cb432c5a2c
  encoding: cp1252
columns:
  id: text_id
  text: generated_text
  rater: prolific_id
  fields: [emotion]
  profile:
    age: age
    ethnicity: ethnicity
    gender: gender
    education: education
    open: open
    conventional: conventional
    dependable: dependable
    disorganized: disorganized
    extraverted: extravert
    quiet: quiet
    sympathetic: sympathetic
    critical: critical
    calm: calm
    anxious: anxious
scale: {min: 1, max: 5}
dimensions:
  suddenness:
  familiarity:
  predict_event:
  pleasantness:
  unpleasantness:
  goal_relevance:
  chance_responsibility: {column: chance_responsblt}
  self_responsibility: {column: self_responsblt}
  other_responsibility: {column: other_responsblt}
  predict_consequence: {column: predict_conseq}
  goal_support:
  urgency:
  self_control:
  other_control:
  chance_control:
  accept_consequence: {column: accept_conseq}
  standards:
  social_norms:
  attention:
  not_consider:
  effort:
metadata:
  version: 1
