include: _data.yml
task: cogapp_fge_native
description: FGE as its raters saw it, 200 stories x 38 questions, 0 to 10.
questions:
  file: fge/fge_questionnaire_reader.json
  url: https://raw.githubusercontent.com/seacowx/CogApp-LLM-Subjectivity/eddbfb68332fc39646de19759dbf0fa233fe9fe0/llm/prompts/fge_questionnaire_reader.json
  sha256: cf3b63f17e9ff5f9a068dc0528a67da83fdd67fc4b634b2f51f089e58ea0f3bf
  name: Dname
  statement: Dquestion
  low: LowEnd
  middle: Middle
  high: HighEnd
scale: {min: 0, max: 10}
dimensions:
  - expectedness
  - pleasantness
  - goal_consistency
  - fairness
  - agent_cause
  - agent_intention
  - self_cause
  - close_others
  - control
  - altering
  - moral
  - selfesteem
  - suddenness
  - familiarity
  - future
  - past
  - occurred
  - certainty
  - repetition
  - coping
  - mental_states
  - others_knowledge
  - bodily_disease
  - people
  - relevance
  - freedom
  - pressure
  - consequences
  - danger
  - self_involvement
  - remember
  - self_consistency
  - relationship_influence
  - agent_situation
  - attention
  - psychological_change
  - safety
  - knowledge_change
metadata:
  version: 1
