"""What was learned of one vehicle: its file, its table image, and how a log's values reach the kernel."""

from hebbfuse.model.model import Model

__all__ = ["Model"]
