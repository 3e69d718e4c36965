"""Logging to MLflow: a run folder's searches and models, and the commands that use its encoder."""

from raysearch.reporting.tracking.entries import ModelFolder
from raysearch.reporting.tracking.follower import following, sync
from raysearch.reporting.tracking.steps import logging_steps

__all__ = ["ModelFolder", "following", "logging_steps", "sync"]
