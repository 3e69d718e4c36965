# A GPU cluster on AWS. From this folder:
#
#     ray up cluster.yaml
#     python -m raysearch cc18
#     ray down cluster.yaml        # the head is billed until you do this
#
# AWS itself has not been tried. See docs/clusters.md.
cluster_name: raysearch
max_workers: 4  # Also under `gpu`. With the head, this is the most that the cluster can cost.
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # A stopped node's disk is still billed.
  key_pair:
    key_name: raysearch

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It drives the search and holds the run folder; no trial runs here.
    node_config:
      InstanceType: m6i.xlarge
      # Ray's default is Ubuntu 18.04, whose driver is too old for CUDA 13.
      ImageId: &ami resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
      MetadataOptions: &metadata {HttpTokens: required}
      # Without the next two settings, Ray gives the head full access to EC2 and S3, and opens SSH (by key only)
      # to every address. docs/clusters.md has a narrower policy and security group.
      # IamInstanceProfile: {Name: raysearch-head}
      # SecurityGroupIds: [sg-0123456789abcdef0]
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge  # One L4.
      InstanceMarketOptions: {MarketType: spot}  # Delete this line for on-demand workers.
      ImageId: *ami
      BlockDeviceMappings: *disk
      MetadataOptions: *metadata
      # SecurityGroupIds: [sg-0123456789abcdef0]

# Not the whole folder: it may hold tables, runs and a virtual environment.
file_mounts:
  ~/raysearch-deploy: ./deploy
  ~/raysearch-upload/raysearch: ./raysearch
  ~/raysearch-upload/pyproject.toml: ./pyproject.toml
  ~/raysearch-upload/constraints.txt: ./constraints.txt
  ~/raysearch-upload/.python-version: ./.python-version
  ~/raysearch-upload/README.md: ./README.md
rsync_exclude: [__pycache__]

# torch.compile needs a compiler. A new machine's own updates hold apt's locks for a while.
setup_commands:
  - for attempt in $(seq 30); do sudo apt-get update -qq && break; sleep 5; done
  - sudo DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=600 python3-venv g++
# The head builds one wheel. Workers get that wheel and the head's versions, so one started next week matches it.
head_setup_commands: ["bash ~/raysearch-deploy/install.sh head 'ray[default]'"]
worker_setup_commands: ["bash ~/raysearch-deploy/install.sh worker 'ray[default]'"]

head_start_ray_commands:
  - ray stop
  - python -m raysearch.cluster.aws_image ~/ray_bootstrap_config.yaml
  - >-
    ulimit -n 65536; ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
