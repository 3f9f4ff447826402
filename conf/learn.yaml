# What the tasks share whose learners read them whole: utterances, documents, strings and others.
job: learn
seeds: 1
points: 20             # How often to record the objective.
query: null            # What to ask the learner afterwards.
language: null         # To score a model of strings against: {name: ...}, {grammar: ...} or {reference: ...}.
evaluation: {}         # Arguments of `evaluate`, such as +evaluation.measures=[top,total].
checkpoint_seconds: 30
