# @package _global_
# A tree of categories, given or built from similarities, and examples of words.
defaults:
  - /learn
  - override /representation: none
  - override /learner: size_principle

task:
  _target_: nevidence.read_taxonomy
  path: ???
  examples: null    # A table of word and object, or as in task.examples={fep:[a,b]}.
  form: tree        # Or similarities, as pairs or a matrix.
  linkage: average
  scale: null       # The lowest and highest similarity, if not those in the table.
