"""A client for Berth, the resource manager for Spark clusters."""

from .client import Berth
from .models import BerthError, Cluster, Run, RunFailed

__all__ = ["Berth", "BerthError", "Cluster", "Run", "RunFailed"]
