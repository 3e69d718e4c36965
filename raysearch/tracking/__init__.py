"""Logging to MLflow: a run folder's searches and models, and the commands that use its encoder."""

from raysearch.tracking.entries import ModelFolder
from raysearch.tracking.follower import following, sync
from raysearch.tracking.steps import logging_steps

__all__ = ["ModelFolder", "following", "logging_steps", "sync"]
