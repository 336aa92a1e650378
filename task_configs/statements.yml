# The statement that a dimension gets by its name: the crowd-enVent questionnaire (Troiano, Oberländer and Klinger 2023),
# as quoted in Zhou et al. 2025, Table A1. That table repeats goal_support as self_control, which is corrected here.
suddenness: The event was sudden or abrupt.
familiarity: The event was familiar to its experiencer.
predict_event: The experiencer could have predicted the occurrence of the event.
pleasantness: The event was pleasant for the experiencer.
unpleasantness: The event was unpleasant for the experiencer.
goal_relevance: The experiencer expected the event to have important consequences for him/herself.
chance_responsibility: The event was caused by chance, special circumstances, or natural forces.
self_responsibility: The event was caused by the experiencer's own behavior.
other_responsibility: The event was caused by somebody else's behavior.
predict_consequence: The experiencer anticipated the consequences of the event.
goal_support: The experiencer expected positive consequences for her/himself.
urgency: The event required an immediate response.
self_control: The experiencer was able to influence what was going on during the event.
other_control: Someone other than the experiencer was influencing what was going on.
chance_control: The situation was the result of outside influences of which nobody had control.
accept_consequence: The experiencer anticipated that he/she could live with the unavoidable consequences of the event.
standards: The event clashed with her/his standards and ideals.
social_norms: The actions that produced the event violated laws or socially accepted norms.
attention: The experiencer had to pay attention to the situation.
not_consider: The experiencer wanted to shut the situation out of her/his mind.
effort: The situation required her/him a great deal of energy to deal with it.
