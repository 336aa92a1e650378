# Table 4 of Zhou et al. 2025. The tasks are unlike, so there is no mean over them.
group: cogapp_calibration
task:
  - cogapp_envent
  - cogapp_envent_avgconf
  - cogapp_envent_pairrank
metadata:
  version: 2
