"""From images to boxes: letterbox, NMS, media sources and export."""
