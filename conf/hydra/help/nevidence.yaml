app_name: nevidence
header: "nevidence: models of learning, as task -> representation -> learner -> read-out"
footer: "Add --help to any command to see its settings. Hydra's own flags: --hydra-help"
template: |
  ${hydra.help.header}

  Reproduce Broeker & Ramscar (2020):
    nevidence experiment=broeker_ramscar
  Run one model:
    nevidence task=hsu_griffiths_2 representation=grammaticality_first learner.rate=0.03
  Run it on your design (columns: item, sentence, label, count, then any features):
    nevidence task=design task.path=my_design.csv
  Train on an event file or a text, as with pyndl:
    nevidence task=events task.path=events.tab.gz learner.rate=0.01
    nevidence task=text task.path=corpus.txt learner.rate=0.01
  Run a conditioning design in calmr's notation:
    nevidence task=phased task.path=phases.csv learner=rescorla_wagner
  Segment utterances, find topics, or learn a language:
    nevidence task=utterances task.path=speech.txt
    nevidence task=documents task.path=news.txt
    nevidence task=language task.name=Dyck learner=grammar_induction
  Fit a table of responses (columns: item, yes, trials):
    nevidence model=judgements responses=responses.csv free=[rate,lapse]
  Sweep:
    nevidence -m learner.rate=0.01,0.03 representation=sentence_first,grammaticality_first
  Test a claim under every defensible choice:
    nevidence task=hsu_griffiths_2 multiverse=choices.yaml

  Results go to outputs/DATE/TIME, or to hydra.run.dir=DIR (with -m, hydra.sweep.dir=DIR).
  order is shuffle_events, shuffle_items, given or replacement.

  == Parts (choose with group=option) ==
  ${catalogue:}
  == Settings (change with key=value) ==
  $CONFIG
  ${hydra.help.footer}
