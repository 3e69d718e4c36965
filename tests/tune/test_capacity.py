from pathlib import Path

import pytest
import yaml

from raysearch.tune.capacity import Node, count_in

HEAD, GPU = Node(0, 0), Node(8, 1)


def own_machines(n_workers):
    """As `ray up` fills it in for the local provider."""
    kind = {"resources": {}, "min_workers": n_workers, "max_workers": n_workers}
    return {"available_node_types": {"local.cluster.node": kind}, "max_workers": n_workers}


def test_without_a_launcher_only_living_nodes_count():
    assert count_in([HEAD, GPU], {}) == ([HEAD, GPU], 0)


@pytest.mark.parametrize("n_alive", [0, 2, 4])
def test_the_shipped_cluster_counts_the_same_however_far_it_has_scaled(n_alive):
    config = yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())
    assert count_in([HEAD] + [GPU] * n_alive, config) == ([HEAD] + [GPU] * 4, 0)


def test_the_limit_on_all_workers_is_spent_on_the_largest():
    kinds = {
        "cpu": {"resources": {"CPU": 64}, "max_workers": 5},
        "gpu": {"resources": {"CPU": 8, "GPU": 1}, "max_workers": 2},
    }
    assert count_in([HEAD], {"available_node_types": kinds, "max_workers": 3}) == ([HEAD, GPU, GPU, Node(64, 0)], 0)


def test_a_node_added_by_hand_counts():
    config = {"available_node_types": {"cpu": {"resources": {"CPU": 4}, "max_workers": 1}}}
    assert count_in([HEAD, GPU], config) == ([HEAD, GPU], 0)


def test_machines_that_have_not_joined_are_taken_to_be_like_the_largest():
    assert count_in([HEAD], own_machines(2))[1] == 2
    assert count_in([HEAD, GPU], own_machines(2)) == ([HEAD, GPU, GPU], 1)
    assert count_in([HEAD, GPU, Node(2, 0)], own_machines(2)) == ([HEAD, GPU, Node(2, 0)], 0)
