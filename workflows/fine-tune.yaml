# yaml-language-server: $schema=schema.json
# A few hundred photos on a laptop:
#   DATA=/path/to/photos yolov5-dist run workflows/fine-tune.yaml
data: ${DATA}
weights: yolov5n.pt  # downloaded once; yolov5s.pt is more accurate and takes about three times as long
imgsz: 320           # raise it to 640 if objects are under a twentieth of the image's side
epochs: 30
