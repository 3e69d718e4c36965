"""Reading a real MLflow store back."""

import time

from raysearch.tracking.layout import Layout
from raysearch.tracking.location import Location


class Store:
    def __init__(self, database):
        from mlflow import MlflowClient

        self.uri = f"sqlite:///{database}"
        self.client = MlflowClient(self.uri)

    def log(self, folder, client=None, all_models=False):
        """What `sync` does, without the seconds that its process takes to start. Returns the mirror."""
        from raysearch.tracking import store
        from raysearch.tracking.experiments import experiment_for
        from raysearch.tracking.mirror import Mirror
        from raysearch.tracking.retries import RetryingClient

        client = client or self.client
        database = Location({"MLFLOW_TRACKING_URI": client.tracking_uri}).database
        layout, client = Layout(folder), RetryingClient(client)
        mirror = Mirror(client, experiment_for(store.Store(client, database), layout.source), layout.source.id)
        entries, _ = layout.final_entries(mirror.read_runs(), all_models=all_models)
        for entry in [layout.top("FINISHED"), *entries]:
            mirror.put(entry)
        return mirror

    def runs(self, where=""):
        return self.client.search_runs([each.experiment_id for each in self.client.search_experiments()], where)

    def names(self, where=""):
        return sorted(run.info.run_name for run in self.runs(where))

    def run(self, name):
        (run,) = (run for run in self.runs() if run.info.run_name == name)
        return run

    def history(self, run, metric):
        return sorted((point.step, point.value) for point in self.client.get_metric_history(run.info.run_id, metric))

    def parent(self, run):
        return self.client.get_parent_run(run.info.run_id)

    def contents(self):
        """Everything but ids and times, for comparing two stores."""
        return [
            (
                run.info.run_name,
                run.info.status,
                (parent := self.parent(run)) and parent.info.run_name,
                run.data.params,
                {name: value for name, value in run.data.tags.items() if not name.startswith("mlflow.")},
                {name: self.history(run, name) for name in run.data.metrics},
            )
            for run in sorted(self.runs(), key=lambda run: run.info.run_name)
        ]


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.25)
    raise AssertionError("waited in vain")
