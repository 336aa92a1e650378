class: !function cogbench.harness.AppraisalTask
ratings:
  file: fge/fge_test_repeated_hf_processed.json
  url: https://raw.githubusercontent.com/seacowx/CogApp-LLM-Subjectivity/eddbfb68332fc39646de19759dbf0fa233fe9fe0/calibration/hf_processed/fge_test_repeated_hf_processed.json
  sha256: 0734b41e18d5fd3b69e5853646126d216163e80a11f2eeb5b9a67f310870f4fe
  records: appraisal_d_list
columns: {id: item_id, text: situation}
