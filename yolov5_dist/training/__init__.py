"""The training loop and its parts, on plain torch."""
