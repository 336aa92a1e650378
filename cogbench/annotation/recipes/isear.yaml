description: Table 5. ISEAR, labelled by rule.
corpus: isear
