# What the tasks share whose learners read them whole: utterances, documents, strings and others.
job: learn
seeds: 1
points: 20             # How often to record the objective.
query: null            # What to ask the learner afterwards.
