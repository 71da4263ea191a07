"""Makes metric names work for Tune's stoppers, schedulers, searchers and checkpoints."""
