"""Scores, intervals, verdicts, ranks and power, as functions of the table of answers.

Nothing here opens a file or knows a task. These are the columns that it reads:

- `repeat`: the number of the run, from 1.
- `unit`: a number that the rows of one twin pair share. Any other row has a number of its own.
- `group`: the app or repository. Units of one group are not independent.
- `fix`: a name that the flaws of one fix share. With few groups, those are kept together instead.
- `varies`: whether one reply answers a whole tree, and may be another in the next run.
- `repo`: it tells whether a sentence may call the groups repositories.
- `n_EVENT`: how often an event happened on this line, such as `n_tp` or `n_pair_correct`.
- `ground_truth`, `predicted_label` and `score`, for the metrics of confidences.
"""
