# yaml-language-server: $schema=schema.json
# COCO from scratch on several GPUs, with the published recipe.
#   BUCKET=my-bucket yolov5-dist submit workflows/coco.yaml
data: s3://${BUCKET}/data/coco
annotations: s3://${BUCKET}/data/coco/annotations/instances_*2017.json
storage: s3://${BUCKET}/yolov5-dist
model_name: coco-s
cfg: yolov5s
hyp: scratch-low
epochs: 300
batch_size: 128  # over all ranks, however many are left
device: cuda
ranks: 4:8       # starts once 4 GPUs are free, and takes up to 8
onnx: true
