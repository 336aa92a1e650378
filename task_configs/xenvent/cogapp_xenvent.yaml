task: cogapp_xenvent
class: !function cogbench.harness.AppraisalTask
description: x-enVENT, 1,329 experiencers of 720 texts x 22 dimensions, up to four annotators each.
ratings:
  file: xenvent/x-enVENT.zip
  url: https://raw.githubusercontent.com/alokdebnath/appraise-PLM/4297ee3f4083fc679a71102e2685663f9858b6b6/data/x-enVENT.zip
  sha256: 4888c671881d1da1201fb38bf1fb4c92631782ed802bcbe3fdd74420c6d5a7f0
  member: x-enVENT-TroianoOberlaenderWeggeKlinger-LREC2022-corpus.json
  reader: xenvent
# A situation is one text for one experiencer. `mention` says which one, where the text has its words several times.
columns: {id: id, text: text, rater: annotator, fields: [experiencer, mention]}
template: xenvent.j2
scale: {min: 1, max: 5}
# The statements of Troiano, Oberländer, Wegge and Klinger 2022, Table 1, written as sentences.
dimensions:
  suddenness: {statement: The event was sudden or abrupt.}
  familiarity: {statement: The event was familiar to the experiencer.}
  pleasantness: {statement: The event was pleasant for the experiencer.}
  understand: {statement: The experiencer understood what was happening.}
  goal_relevance: {statement: The event was important or relevant for experiencer's goals.}
  self_responsibility: {statement: The event was caused by experiencer's own behaviour.}
  other_responsibility: {statement: The event was caused by somebody else's behaviour.}
  situational_responsibility: {statement: The event was caused by chance or special circumstances.}
  effort: {statement: The situation required the experiencer a great deal of energy.}
  exert: {statement: The experiencer felt they needed to exert themselves to handle the event.}
  attend: {statement: The experiencer had to pay attention to the situation.}
  consider: {statement: The experiencer wanted to consider the situation.}
  outcome_probability: {statement: The experiencer could anticipate the consequences of the event.}
  expectation_discrepancy: {statement: The experiencer did not expect that the event would occur.}
  goal_conduciveness: {statement: The event itself was positive or it had positive consequences for the experiencer.}
  urgency: {statement: The event required an immediate response from the experiencer.}
  self_control: {statement: The experiencer had the capacity to affect the event.}
  other_control: {statement: Someone or something other than the experiencer was influencing what was going on.}
  situational_control: {statement: The situation was the result of outside influences of which nobody had control.}
  adjustment_check: {statement: The experiencer anticipated that they could live with the consequences of the event.}
  internal_check: {statement: The event clashed with the experiencer's ideals and standards.}
  external_check: {statement: The event violated laws or social norms.}
metadata:
  version: 1
