"""Finds and reads experiments on disk. Imports no Ray and unpickles nothing."""
