from pathlib import Path

import pytest

from raysearch.tracking.location import Location


@pytest.mark.parametrize(
    "uri",
    [
        "https://ann:s3cret@localhost:5000",
        "https://s3cret@localhost",
        "postgresql://ann:a@b/s3cret@localhost/runs",
        "postgresql://localhost/runs?password=s3cret",
        "postgresql://localhost/runs?user=ann@work&password=s3cret",
        "ann:s3cret@localhost",
    ],
)
def test_credentials_are_never_shown(uri):
    location = Location({"MLFLOW_TRACKING_URI": uri}, Path())
    for text in (location.name, location.how_to_browse("1"), location.redacted(f"cannot reach {uri}")):
        assert "s3cret" not in text


def test_a_decoded_password_is_hidden_too():
    location = Location({"MLFLOW_TRACKING_URI": "mysql://ann:s3%20cret@localhost/runs"}, Path())
    assert location.redacted("wrong password 's3 cret'") == "wrong password '***'"


@pytest.mark.parametrize(
    ("environment", "advice"),
    [
        ({}, "run `mlflow ui` here and open http://127.0.0.1:5000/#/experiments/7/runs?"),
        ({"MLFLOW_BACKEND_STORE_URI": "sqlite:///a b.db"}, "run `mlflow ui --backend-store-uri 'sqlite:///a b.db'` "),
        ({"MLFLOW_TRACKING_URI": "http://ann:pw@localhost:81/"}, "open http://localhost:81/#/experiments/7/runs?"),
    ],
)
def test_advice_fits_the_store(environment, advice):
    assert Location(environment, Path()).how_to_browse("7").startswith(advice)


def test_an_old_file_store_is_passed_over_unless_mlflow_is_allowed_to_use_it(tmp_path):
    (tmp_path / "mlruns" / "0").mkdir(parents=True)
    (tmp_path / "mlruns" / "0" / "meta.yaml").touch()
    location = Location({}, tmp_path)
    assert (location.uri, location.database) == ("sqlite:///mlflow.db", tmp_path / "mlflow.db")
    assert location.how_to_browse("1").startswith("run `mlflow ui --backend-store-uri sqlite:///mlflow.db`")
    assert Location({"MLFLOW_ALLOW_FILE_STORE": "true"}, tmp_path).uri == "mlruns"
