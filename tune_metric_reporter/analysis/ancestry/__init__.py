"""Works out whose weights each trial carried on from, from whatever a run has left.

There are three sources, the surest first: our loggers' records, the times in the results, and
PBT's own log.
"""
