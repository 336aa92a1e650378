task: cogapp_enisear
class: !function cogbench.harness.AppraisalTask
description: enISEAR, 1,001 texts x 7 yes/no questions, three annotators. The emotion is hidden.
ratings:
  file: enisear/enISEAR_appraisal.tsv
  url: https://raw.githubusercontent.com/bluzukk/appraisal-emotion-classification/999f1ffaf6d03e31397306dd4cff6c2dc7efc53a/corpora/enISEAR-appraisal-V1/enISEAR_appraisal.tsv
  sha256: 689b5649730f2b8c083248ed7acda938eb0e533db2444ff95f308965c49d87ee
columns:
  id: Sentence_id
  text: Sentence
  raters: [a1, a2, a3]
  fields: {emotion: Prior_Emotion}
scale: {min: 0, max: 1, labels: ["No", "Yes"], answer_in_words: true}
# Hofmann, Troiano and Klinger 2021, section 3.1. The template holds their common stem.
dimensions:
  attention: {statement: wanted to devote further attention to the event.}
  certainty: {statement: was certain about what was happening.}
  effort: {statement: had to expend mental or physical effort to deal with the situation.}
  pleasantness: {column: Pleasant, statement: found that the event was pleasant.}
  responsibility: {statement: was responsible for the situation.}
  control: {statement: found that he/she was in control of the situation.}
  circumstance: {statement: found that the event could not have been changed or influenced by anyone.}
template: hofmann2021.j2
rating_label: Answer
metadata:
  version: 1
