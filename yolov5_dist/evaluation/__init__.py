"""COCO metrics, curves, confusion and the comparison of two models."""
