description: Table 5. deISEAR, labelled by rule.
corpus: deisear
encoder: FacebookAI/xlm-roberta-base
