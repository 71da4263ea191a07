"""Results in, bytes out: result.json, progress.csv and TensorBoard's event files."""
