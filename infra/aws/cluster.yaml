# For `ray up`. Replace what is in capitals. First run `ray get-auth-token --generate`; the token is copied
# to the nodes. `ray dashboard infra/aws/cluster.yaml` then forwards the Jobs API to 127.0.0.1:8265.
cluster_name: yolov5-dist
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1

auth:
  ssh_user: ubuntu

docker:
  container_name: ray
  head_image: REGISTRY/yolov5-dist:cpu
  worker_image: REGISTRY/yolov5-dist:cuda
  run_options: [--env, MLFLOW_TRACKING_URI=TRACKING_URI, --env, AWS_DEFAULT_REGION=us-east-1]

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      # Besides iam-policy.json, the head's role needs the EC2 rights that Ray's autoscaler uses.
      IamInstanceProfile: {Name: HEAD_PROFILE}
  gpu-spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    node_config:
      InstanceType: g6.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: WORKER_PROFILE}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3, Encrypted: true}

# The image holds everything, and these replace Ray's default installs.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
