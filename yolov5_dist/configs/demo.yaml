# What `yolov5-dist demo` runs: a small model, from scratch, on shapes that it has just drawn.
# To repeat it with changes: yolov5-dist run workflows/demo.yaml --data runs/demo-data --epochs 40
model_name: demo
cfg: yolov5n
imgsz: 128
epochs: 25
