class: !function cogbench.harness.AppraisalTask
ratings:
  file: covidet/CovidET-Appraisals.csv
  url: https://raw.githubusercontent.com/honglizhan/CovidET-Appraisals-Public/a7800aeea0dd0d00bed17f9b778c5b9ccaef43cb/data/CovidET-Appraisals.csv
  sha256: 63b613ab920b6e3677b93cc02bd379a36ae30743ff6186c22f20e4a7cc3b9980
columns: {id: Reddit ID, text: Reddit Post, rater: Worker ID}
