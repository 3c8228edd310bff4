# yaml-language-server: $schema=schema.json
# PASCAL VOC. Every year under VOCdevkit is read, with the splits of its ImageSets/Main.
#   VOC=/path/to/VOCdevkit yolov5-dist run workflows/voc.yaml
data: ${VOC}
model_name: voc
weights: yolov5m.pt
hyp: voc
imgsz: 512
batch_size: 64
epochs: 50
min_map50: 0.5
