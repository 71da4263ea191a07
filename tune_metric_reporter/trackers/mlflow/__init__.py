"""The logger for MLflow."""
