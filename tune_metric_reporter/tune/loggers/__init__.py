"""The callbacks that take the place of Ray's three loggers."""
