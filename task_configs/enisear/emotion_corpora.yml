# Texts with one emotion each. TEC and Blogs may not be passed on, so their users name a `file`.
enisear:
  task: cogapp_enisear
deisear:
  file: deisear/deISEAR.tsv
  url: https://raw.githubusercontent.com/Sagar-333/emotion-classifier/da337543763babe34eb5e170b825b80fa263b341/deISEAR.tsv
  sha256: 7eb006d89138dfd2a8b92da8aba2d707730e4103efd6d10914f9f0735a6b5850
  id: Sentence_id
  text: Sentence
  emotion: Prior_Emotion
  names: {Angst: fear, Ekel: disgust, Freude: joy, Scham: shame, Schuld: guilt, Traurigkeit: sadness, Wut: anger}
isear:
  file: isear/isear.csv
  url: https://raw.githubusercontent.com/JULIELab/ISEAR/93b631ca6be1a87f730e8942dedfb41fbe0206ba/isear.csv
  sha256: ea0e627721756fa9e0fae4b077abb82a8671d000546daaeaf51cdff14c75b790
  id: MYKEY
  text: SIT
  emotion: Field1
  line_break: ' *á *(\n|$)'
tec:
  lines: '^\s*(?P<source_id>\d+):\s(?P<text>.*)::\s*(?P<emotion>[^:]+)$'
  lines_look_like: 'ID:<tab>TEXT<tab>:: EMOTION'
blogs:
  lines: '^\s*(?P<emotion>\S+)\s+(?P<source_id>\d+)\s(?P<text>.*)$'
  lines_look_like: 'LABEL NUMBER SENTENCE'
  names: {hp: joy, sd: sadness, ag: anger, dg: disgust, sp: surprise, fr: fear, ne: no emotion}
