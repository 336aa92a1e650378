include: _data.yml
task: cogapp_covidet_native
description: CovidET as its raters saw it, 241 posts x 24 questions, 1 to 9.
# Line N is question N. Its closing offer of "NA" is left out, since only rated cells are asked.
questions:
  file: covidet/prompt_scale.txt
  url: https://raw.githubusercontent.com/honglizhan/CovidET-Appraisals-Public/a7800aeea0dd0d00bed17f9b778c5b9ccaef43cb/LLM_responses/prompts/prompt_scale.txt
  sha256: f6a303cdec1503384546be2383a39e6c7a36ef75f9a20f0d43734df540d0b81d
  pattern: '^(?P<question>.+) Rate on .* 1 being "(?P<low>[^"]+)"(, 5 being "(?P<middle>[^"]+)",)? and 9 being "(?P<high>[^"]+)"'
  statement: question
  low: low
  middle: middle
  high: high
scale: {min: 1, max: 9}
dimensions:
  self_responsibility: {column: dim1}
  other_responsibility: {column: dim2}
  circumstances_responsibility: {column: dim3}
  problem_focused_coping: {column: dim4}
  goal_relevance: {column: dim5}
  attention: {column: dim6}
  emotion_focused_coping: {column: dim7}
  self_control: {column: dim8}
  other_control: {column: dim9}
  circumstances_control: {column: dim10}
  predictability: {column: dim11}
  threat: {column: dim12}
  pleasantness: {column: dim13}
  certainty: {column: dim14}
  goal_conduciveness: {column: dim15}
  fairness: {column: dim16}
  future_expectancy: {column: dim17}
  norm_consistency: {column: dim18}
  loss: {column: dim19}
  familiarity: {column: dim20}
  effort: {column: dim21}
  challenge: {column: dim22}
  value_consistency: {column: dim23}
  expectedness: {column: dim24}
metadata:
  version: 1
