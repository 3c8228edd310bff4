"""Mapping over items with a Ray Data pool of actors, for work that is costly to set up."""
