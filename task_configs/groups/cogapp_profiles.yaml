# Table 3 of Zhou et al. 2025. The tasks are unlike, so there is no mean over them.
group: cogapp_profiles
task:
  - cogapp_envent
  - cogapp_envent_demo
  - cogapp_envent_traits
  - cogapp_envent_demo_traits
metadata:
  version: 1
