"""Gives AWS workers the machine image that their head booted from. cluster.yaml runs this on the head.

An image named by `resolve:ssm:` takes a permission to launch that Ray's role for the head lacks, and it moves on
to newer drivers while the cluster is up.
"""

import json
import sys
from pathlib import Path

import boto3
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_CLUSTER_NAME, TAG_RAY_NODE_KIND


def pin_image(bootstrap_config: Path) -> None:
    config = json.loads(bootstrap_config.read_bytes())
    nodes = {name: node_type["node_config"] for name, node_type in config["available_node_types"].items()}
    named = nodes[config["head_node_type"]]["ImageId"]
    wanted = {
        f"tag:{TAG_RAY_CLUSTER_NAME}": config["cluster_name"],
        f"tag:{TAG_RAY_NODE_KIND}": NODE_KIND_HEAD,
        "instance-state-name": "running",
    }
    instances = boto3.resource("ec2", region_name=config["provider"]["region"]).instances
    (head,) = instances.filter(Filters=[{"Name": name, "Values": [value]} for name, value in wanted.items()])
    for name, node in nodes.items():
        if name != config["head_node_type"] and node["ImageId"] == named:
            node["ImageId"] = head.image_id
    bootstrap_config.write_text(json.dumps(config))


if __name__ == "__main__":
    pin_image(Path(sys.argv[1]))
