"""Event files, result.json and progress.csv: written and read. Imports no Ray."""
