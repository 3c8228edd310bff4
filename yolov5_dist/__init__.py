"""YOLOv5 as a distributed workflow."""

__version__ = "0.1.0"
