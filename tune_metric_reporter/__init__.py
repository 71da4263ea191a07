"""The reward in Tune's table, each metric in TensorBoard once, and names that survive renames."""
