# The writers' own ratings, from which the few-shot tasks take their examples.
include: cogapp_envent.yaml
task: envent_writers
ratings:
  file: envent/enVent_gen_Data.csv
  url: https://raw.githubusercontent.com/aminbana/emo-llm/8d4ed2312aa7ac8783552ba3614d798e45462711/data/enVent_gen_Data.csv
  sha256: 941683c991923cdecf2953c4c945227bbbd3678b96139564c7ed68cb432c5a2c
  encoding: cp1252
texts: null
