"""What a result means: its shape, its values, and the names RLlib gives them. Imports no Ray."""
