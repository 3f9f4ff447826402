# What all chains of learners share.
job: iterated
chains: 1000
generations: 20
bottleneck: 10         # The examples that each learner sees.
maximise: false        # Take the most probable hypothesis, rather than draw one.
keep: 10               # How many chains results.nc holds whole.
