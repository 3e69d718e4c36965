"""Asking Ray's node provider for a cluster's head. Run as a program, it prints the head's name as JSON."""

import json
import sys
from pathlib import Path

from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import NODE_KIND_HEAD, STATUS_UP_TO_DATE, TAG_RAY_NODE_KIND, TAG_RAY_NODE_STATUS

from raysearch.cluster.cluster_file import ClusterFile
from raysearch.errors import RaysearchError
from raysearch.ray_internals import node_provider


def provider_of(cluster: ClusterFile) -> NodeProvider:
    return node_provider(cluster.provider, cluster.name)


def find_head(cluster: ClusterFile, provider: NodeProvider) -> str | None:
    """Return the head's node id, or None if the cluster is down. Creates nothing at the provider."""
    is_head = {TAG_RAY_NODE_KIND: NODE_KIND_HEAD}
    # The local provider forgets its running nodes when this machine reboots, but not that they await `ray down`.
    heads = (
        provider.nodes_for_teardown(is_head)
        if cluster.seen_running.exists()
        else provider.non_terminated_nodes(is_head)
    )
    if not heads:
        return None
    status = provider.node_tags(heads[0]).get(TAG_RAY_NODE_STATUS, STATUS_UP_TO_DATE)
    if status != STATUS_UP_TO_DATE:
        raise RaysearchError(
            f"the head of the cluster {cluster.name!r} is not ready: its state is {status}. "
            f"Let `ray up {cluster.path}` finish or run it again, or add --local."
        )
    return heads[0]


if __name__ == "__main__":
    cluster = ClusterFile.read(Path(sys.argv[1]))
    try:
        print(json.dumps({"head": find_head(cluster, provider_of(cluster))}))
    except RaysearchError as error:
        print(json.dumps({"error": str(error)}))
