task: envent_writers
class: !function cogbench.harness.AppraisalTask
extends: cogapp_envent
description: The writers' own ratings in crowd-enVent (Troiano, Oberländer and Klinger 2023).
ratings:
  file: envent/enVent_gen_Data.csv
  url: https://raw.githubusercontent.com/aminbana/emo-llm/8d4ed2312aa7ac8783552ba3614d798e45462711/data/enVent_gen_Data.csv
  sha256: 941683c991923cdecf2953c4c945227bbbd3678b96139564c7ed68cb432c5a2c
  encoding: cp1252
texts: null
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
