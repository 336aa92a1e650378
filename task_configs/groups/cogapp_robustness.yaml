# The same questions, asked in five ways. `cogbench report cogapp_robustness RUNS` says how much that matters.
group: cogapp_robustness
task:
  - cogapp_envent
  - cogapp_envent_reversed
  - cogapp_envent_reworded1
  - cogapp_envent_reworded2
  - cogapp_envent_reworded3
  - cogapp_fge
  - cogapp_fge_reversed
  - cogapp_fge_reworded1
  - cogapp_fge_reworded2
  - cogapp_fge_reworded3
metadata:
  version: 1
