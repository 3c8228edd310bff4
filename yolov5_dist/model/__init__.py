"""The yaml grammar, blocks, head and weight files."""
