"""Which store the runs go to, and how to name it to the user without giving away a password."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from raysearch.tracking.views import FIRST_VIEW

_DEFAULT_DATABASE = "mlflow.db"


@dataclass(frozen=True)
class Location:
    """The MLflow store's address, from a copy of the environment and directory.

    Ray changes the environment while it starts.
    """

    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)
    directory: Path = field(default_factory=Path.cwd)

    @property
    def uri(self) -> str:
        """The store's URI, or nothing where MLflow's default will do. A bare `mlflow ui` reads the second variable."""
        if named := self.environment.get("MLFLOW_TRACKING_URI") or self.environment.get("MLFLOW_BACKEND_STORE_URI"):
            return named
        # MLflow prefers an old file store to its database, and then refuses to open it unless it is allowed to.
        if not any(each.parent.name.isdigit() for each in self.directory.glob("mlruns/*/meta.yaml")):
            return ""
        allowed = self.environment.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
        return "mlruns" if allowed else f"sqlite:///{_DEFAULT_DATABASE}"

    @property
    def database(self) -> Path | None:
        """The store's file, if it is a SQLite database."""
        if not self.uri:
            return (self.directory / _DEFAULT_DATABASE).resolve()
        if not self.uri.startswith("sqlite"):
            return None
        from sqlalchemy import make_url

        name = make_url(self.uri).database
        return (self.directory / name).resolve() if name and not name.startswith(("file:", ":memory:")) else None

    @property
    def name(self) -> str:
        return f"at {self.redacted(self.uri)}" if self.uri else f"in {self.directory}"

    def how_to_browse(self, experiment_id: str) -> str:
        page = f"/#/experiments/{experiment_id}/runs?viewStateShareKey={FIRST_VIEW}&workflowType=machine_learning"
        if self.uri.startswith(("http://", "https://")):
            return "open " + self.redacted(self.uri).replace("***@", "").partition("?")[0].rstrip("/") + page
        if self.uri.startswith("databricks"):
            return "open your Databricks workspace"
        option = f" --backend-store-uri {shlex.quote(self.redacted(self.uri))}" if self.uri else ""
        return f"run `mlflow ui{option}` here and open http://127.0.0.1:5000{page}"

    def redacted(self, text: str) -> str:
        """Return `text` without the URI's user, password and query, any of which can hold a secret."""
        if self.uri.startswith("sqlite"):
            return text
        user = match[1] if (match := re.search(r"(?:^.*?://)?(.*)@", self.uri)) else ""
        query = self.uri.partition("?")[2]
        # Where the two overlap, an @ or ? was left unescaped, and any part may be the password.
        whole = self.uri.partition("://")[2] if "?" in user else ""
        for secret in filter(None, (whole, user, query, user.partition(":")[2])):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text
