"""Relations between signals, learned with self-organising maps and the Hebbian covariance rule."""

from hebbfuse.relations.branches import Branch
from hebbfuse.relations.maps import SelfOrganisingMap
from hebbfuse.relations.relation import Decoded, Relation

__all__ = ["Branch", "Decoded", "Relation", "SelfOrganisingMap"]
