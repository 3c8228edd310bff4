"""The stages in order: what a run is, and when it has nothing to do."""
