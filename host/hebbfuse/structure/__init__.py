"""Structure inference: which channels are related, directly, and at what lag."""

from hebbfuse.structure.information import emc_distance, entropy, mutual_information
from hebbfuse.structure.links import ChannelLink, find_driver, find_links

__all__ = ["ChannelLink", "emc_distance", "entropy", "find_driver", "find_links", "mutual_information"]
