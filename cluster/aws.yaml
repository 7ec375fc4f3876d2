# For `ray up`: an on-demand CPU head and spot GPU workers on AWS. See docs/launch.md.
# Replace the image, the two ImageIds and the region; create the two instance profiles first.
cluster_name: cnl-ray
auth_mode: token  # `ray up` copies this machine's token to every node
max_workers: 8
idle_timeout_minutes: 10  # outlasts the pauses between steps, so workers keep their downloaded models

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/cnl-ray:0.1.0
  container_name: cnl-ray
  pull_before_run: true
  run_options: ["--ulimit nofile=65536:65536"]
  worker_run_options: ["--gpus all"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head runs the driver and no stage
    node_config:
      InstanceType: m6i.xlarge
      ImageId: ami-REPLACE  # Ubuntu with Docker
      IamInstanceProfile: {Name: cnl-ray-head}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge  # one L4, 24 GB
      InstanceMarketOptions: {MarketType: spot}
      ImageId: ami-REPLACE  # Ubuntu with Docker, NVIDIA driver 525 or later and the NVIDIA Container Toolkit
      IamInstanceProfile: {Name: cnl-ray-worker}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}

# The image has everything. Left out, these would fall back to Ray's defaults, which run pip.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# `ray stop` lets a second `ray up` restart Ray; it sees only the node's own container.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
