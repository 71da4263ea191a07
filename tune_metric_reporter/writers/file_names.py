"""What Tune calls the files of a trial and of an experiment."""

RESULT_JSON = "result.json"
PROGRESS_CSV = "progress.csv"
PARAMS_JSON = "params.json"
PARAMS_PICKLE = "params.pkl"
ERROR_TEXT = "error.txt"
EVENTS_PREFIX = "events.out.tfevents."
STATE_PREFIX = "experiment_state-"

# Our ending for the log of another trial that used the same folder before.
SET_ASIDE = ".earlier"
