"""Saved views for an experiment's list of runs, which by default shows no score and no parameter.

The UI keeps them in experiment tags, in a format that only its source describes.
"""

import json
from collections.abc import Sequence

FIRST_VIEW = "tree"
_SCORES = ["metrics.`uniformity`", "metrics.`alignment`", "metrics.`shared_alignment`", "metrics.`steps`"]
_ACCURACIES = ["metrics.`accuracy`", "metrics.`probe_accuracy`"]
_SETTINGS = ["params.`table`", "params.`method`", "params.`augmentations`", "params.`corruption_rate`"]
_NAME = "attributes.`Run Name`"


def experiment_tags(*, in_study: bool) -> dict[str, str]:
    columns = ["tags.`picked_by`", *(_ACCURACIES if in_study else ["tags.`pick`"]), *_SCORES]
    # The UI nests runs only while they are sorted by time.
    views = {
        FIRST_VIEW: _view("Tree", "", "attributes.start_time", columns),
        "models": _view("All models", "tags.level = 'model'", "params.`table`", [*columns, *_SETTINGS]),
        "picks": _view("Picks", "tags.picked = 'true'", "params.`table`", [*columns, *_SETTINGS]),
    }
    if not in_study:
        compared = ["tags.`pick`", *_SCORES, "params.`table`", "params.`space`", "params.`searcher`", "params.`seed`"]
        views["searches"] = _view("Searches", "tags.level = 'search'", "attributes.start_time", compared)
    return {f"mlflow.sharedViewState.{key}": view for key, view in views.items()}


def _view(name: str, search_filter: str, order: str, columns: Sequence[str]) -> str:
    state = {
        "searchFilter": search_filter,
        "orderByKey": order,
        "orderByAsc": order != "attributes.start_time",
        "selectedColumns": columns,
        "columnOrder": [_NAME, "runDateAndNestInfo", *columns],
        "columnWidths": {_NAME: 340, **dict.fromkeys(columns, 130)},
    }
    return json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})
