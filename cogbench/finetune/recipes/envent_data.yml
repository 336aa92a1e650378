data:
  task: envent_writers.yml
  validation:
    file: envent/envent_valid_unique_hf_processed.json
    url: https://raw.githubusercontent.com/seacowx/CogApp-LLM-Subjectivity/eddbfb68332fc39646de19759dbf0fa233fe9fe0/data/envent_valid_unique_hf_processed.json
    sha256: 5e177630d7430df57cedd36dfa01393f4eb624ff0689925b321735999bb0ecbb
  holdout: [cogapp_envent]
