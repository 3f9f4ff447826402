# Predicting the number of a verb with an LSTM (Linzen, Dupoux & Goldberg 2016).
name: agreement
networks: 6            # Seeds.
