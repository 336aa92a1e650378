# Table 2 of Zhou et al. 2025. The tasks are unlike, so there is no mean over them.
group: cogapp_paper
task:
  - cogapp_envent
  - cogapp_fge_paper
  - cogapp_covidet
metadata:
  version: 1
