# A cluster of Linux machines that you reach by SSH. Each needs rsync, and a python3 with venv.
# Copy this file over cluster.yaml, fill in `provider` and `auth`, and run `ray up cluster.yaml` in the checkout.
# `ray up` and `ray down` stop every Ray process of the SSH user on these machines.
cluster_name: raysearch
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11]  # May be empty: the head trains too.

auth:
  ssh_user: ubuntu
  # `ray up` copies this key to the head, which logs in to the workers with it. Make one for this cluster alone.
  ssh_private_key: ~/.ssh/raysearch

file_mounts:
  ~/raysearch-deploy: ./deploy
  ~/raysearch-upload/raysearch: ./raysearch
  ~/raysearch-upload/pyproject.toml: ./pyproject.toml
  ~/raysearch-upload/constraints.txt: ./constraints.txt
  ~/raysearch-upload/.python-version: ./.python-version
  ~/raysearch-upload/README.md: ./README.md
rsync_exclude: [__pycache__]

# The head builds one wheel. Workers get that wheel and the head's versions.
setup_commands: []
head_setup_commands: [bash ~/raysearch-deploy/install.sh head]
worker_setup_commands: [bash ~/raysearch-deploy/install.sh worker]

head_start_ray_commands:
  - ray stop
  # With the local provider, Ray's second autoscaler never starts a worker.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
