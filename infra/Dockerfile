# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t yolov5-dist:cpu .
#   docker build -f infra/Dockerfile --target cuda -t yolov5-dist:cuda .
FROM python:3.11-slim-bookworm AS base
# wget serves KubeRay's probes, rsync the cluster launcher, and the fonts class names in any script.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget rsync fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
# Without that file Ray asks cloud metadata addresses where it runs.
RUN useradd --create-home --uid 1000 trainer \
    && echo '{}' > /home/trainer/ray_bootstrap_config.yaml \
    && chown trainer /home/trainer/ray_bootstrap_config.yaml
# Ray reports even that its statistics are off, unless the report has nowhere to go.
ENV PIP_NO_CACHE_DIR=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
COPY . /opt/yolov5-dist
WORKDIR /home/trainer

FROM base AS cuda
# PyPI's torch carries the CUDA libraries. torch.compile needs a compiler.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
RUN pip install '/opt/yolov5-dist[onnx]' psycopg2-binary
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
RUN pip install --index-url https://download.pytorch.org/whl/cpu 'torch==2.14.*'
RUN pip install '/opt/yolov5-dist[onnx]' psycopg2-binary
USER 1000
