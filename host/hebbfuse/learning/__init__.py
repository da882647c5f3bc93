"""From logs to a model, with no truth and no settings."""

from hebbfuse.learning.procedure import learn

__all__ = ["learn"]
