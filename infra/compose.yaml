# Ray, MLflow on PostgreSQL and an S3 server on one machine, reachable from that machine only.
# docs/operations.md has the commands. Use letters and digits in the secrets: one goes into an address.
name: yolov5-dist

x-s3: &s3
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose an access key}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret key}
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333

x-product: &product
  image: yolov5-dist:cpu
  build: {context: .., dockerfile: infra/Dockerfile, target: cpu}

x-ray: &ray
  <<: *product
  restart: unless-stopped
  shm_size: 2gb
  environment:
    <<: *s3
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token}
    MLFLOW_TRACKING_URI: http://mlflow:5000

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, mlflow]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -s3.port=8333, -master.volumeSizeLimitMB=1024, -volume.max=0, -master.telemetry=false]
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  bucket:
    <<: *product
    restart: on-failure
    environment: *s3
    depends_on: [s3]
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket="yolov5")

  mlflow:
    <<: *product
    restart: unless-stopped
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --artifacts-destination=s3://yolov5/mlflow
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      <<: *s3
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow:${POSTGRES_PASSWORD:?choose a password}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  ray-head:
    <<: *ray
    command: [ray, start, --head, --block, --num-cpus=0, --port=6379, --dashboard-host=0.0.0.0, --disable-usage-stats]
    ports: ["127.0.0.1:8265:8265"]
    depends_on: [mlflow]

  ray-worker:
    <<: *ray
    command: [ray, start, --block, "--address=ray-head:6379"]
    depends_on: [ray-head]

volumes:
  postgres:
  s3:
