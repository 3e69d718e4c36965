"""The shipped files, through Ray's validator and through its AWS launcher against moto."""

import json
import logging
import shutil
import tempfile
import time
from pathlib import Path
from unittest.mock import Mock

import boto3
import pytest
import yaml
from botocore.exceptions import ClientError, LoginTokenLoadError
from moto import mock_aws
from ray.autoscaler._private.event_summarizer import EventSummarizer
from ray.autoscaler._private.node_launcher import BaseNodeLauncher
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.sdk import bootstrap_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.autoscaler.v2.instance_manager.node_provider import NodeProviderAdapter

from raysearch.cluster.aws_image import pin_image
from raysearch.cluster.cluster_file import ClusterFile
from raysearch.cluster.provider import find_head, provider_of
from raysearch.tune.scaling import read_failures
from tests.cluster.conftest import CHECKOUT


@pytest.mark.parametrize("name", ["cluster.yaml", "examples/own-machines.yaml"])
def test_shipped_file_is_valid_and_overrides_rays_unsafe_defaults(name):
    config = prepare_config(yaml.safe_load((CHECKOUT / name).read_text()))
    validate_config(config)
    assert all((CHECKOUT / source).exists() for source in config["file_mounts"].values())
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "ray-wheels" not in json.dumps(config)
    assert not config.get("docker"), "a container keeps the first copy of a file that is mounted by itself"


def test_credentials_from_aws_login_can_be_loaded(monkeypatch):
    """Without the crt extra, botocore raises MissingDependencyException before it looks for the session."""
    (Path.home() / ".aws").mkdir()
    (Path.home() / ".aws" / "config").write_text("[default]\nlogin_session = arn:aws:iam::123456789012:user/me\n")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(LoginTokenLoadError):
        boto3.Session(region_name="us-west-2").get_credentials().get_frozen_credentials()


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # Ray waits half a minute for IAM.
    with mock_aws(config={"iam": {"load_aws_managed_policies": True}}):
        yield boto3.resource("ec2", region_name="us-west-2")


@pytest.mark.filterwarnings("ignore:Could not find AMI")
def test_cluster_yaml_from_ray_up_to_ray_down(aws):
    cluster = ClusterFile.read(CHECKOUT / "cluster.yaml")
    assert not cluster.was_launched()
    config = bootstrap_config(yaml.safe_load(cluster.path.read_text()))
    assert cluster.was_launched()
    for cached in Path(tempfile.gettempdir()).glob("ray-config-*"):
        shutil.move(cached, ".")
    assert cluster.was_launched(), "the SSH key outlasts a reboot"

    provider = provider_of(cluster)
    assert find_head(cluster, provider) is None
    head_config = config["head_node"] | config["available_node_types"]["head"]["node_config"]
    # moto does not resolve an image's name as EC2 does.
    (head,) = provider.create_node(head_config | {"ImageId": "ami-12345678"}, {"ray-node-type": "head"}, 1)
    assert find_head(cluster, provider) == head

    bootstrap = Path("ray_bootstrap_config.yaml")
    bootstrap.write_text(json.dumps(config))
    pin_image(bootstrap)
    gpu = json.loads(bootstrap.read_text())["available_node_types"]["gpu"]
    assert (gpu["min_workers"], gpu["max_workers"], gpu["resources"]["GPU"]) == (0, config["max_workers"], 1)
    (worker,) = map(aws.Instance, provider.create_node(gpu["node_config"], {"ray-node-type": "worker"}, 1))
    assert (worker.image_id, worker.instance_type, worker.instance_lifecycle) == ("ami-12345678", "g6.2xlarge", "spot")
    assert worker.iam_instance_profile is None

    provider.terminate_nodes([head, worker.id])
    assert find_head(cluster, provider) is None
    assert {instance.state["Name"] for instance in aws.instances.all()} == {"terminated"}


@pytest.mark.filterwarnings("ignore:Could not find AMI")
def test_the_clouds_refusal_is_found_in_the_log_of_either_autoscaler(aws, monkeypatch):
    cluster = ClusterFile.read(CHECKOUT / "cluster.yaml")
    config, provider = bootstrap_config(yaml.safe_load(cluster.path.read_text())), provider_of(cluster)
    del config["head_node"]  # as `ray up` does for the head's copy
    refusal = {"Error": {"Code": "MaxSpotInstanceCountExceeded", "Message": "Max spot instance count exceeded"}}
    provider.ec2_fail_fast = Mock(**{"create_instances.side_effect": ClientError(refusal, "RunInstances")})
    logger, log = logging.getLogger("ray.autoscaler"), logging.FileHandler("monitor.log")
    monkeypatch.setattr(logger, "handlers", [log])
    logger.setLevel(logging.INFO)

    BaseNodeLauncher(provider, Mock(), EventSummarizer(), Mock(), prom_metrics=Mock())._launch_node(config, 4, "gpu")
    reader = Mock(get_cached_autoscaling_config=lambda: AutoscalingConfig(config, skip_content_hash=True))
    NodeProviderAdapter(provider, reader)._launch_nodes_by_type("gpu", 4, "request")
    log.close()
    failures, offset = read_failures("monitor.log", 0)
    expected = "a 'gpu' worker cannot be launched: (MaxSpotInstanceCountExceeded): Max spot instance count exceeded"
    assert failures == [expected, expected]
    assert read_failures("monitor.log", offset) == read_failures("monitor.log", None) == ([], offset)
