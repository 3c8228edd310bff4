# yaml-language-server: $schema=schema.json
# Nightly retraining from S3. A night without new data ends as `unchanged`, having read no image.
#   BUCKET=my-bucket yolov5-dist submit workflows/nightly.yaml
data: s3://${BUCKET}/data/${MODEL:-detector}
storage: s3://${BUCKET}/yolov5-dist
model_name: ${MODEL:-detector}

weights: models:/${MODEL:-detector}@champion
initial_weights: yolov5s.pt  # for the first night, when there is no champion
epochs: 30
batch_size: 32
ranks: 1:4

min_map50: 0.3
margin: 0.02

job_id: ${JOB_ID:-}            # a scheduler's retries of one job then keep its dataset version
webhook: ${WEBHOOK_URL:-}      # read on the cluster, so that the secret does not travel with the job
