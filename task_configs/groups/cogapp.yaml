# The three corpora, with the corrected FGE gold. The tasks are unlike, so there is no mean over them.
group: cogapp
task:
  - cogapp_envent
  - cogapp_fge
  - cogapp_covidet
metadata:
  version: 1
