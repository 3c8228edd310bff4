"""Annotation formats, image repair, splits, anchors and the version store."""
