"""A model in words."""

from typing import TYPE_CHECKING, Any

from hebbfuse_protocol.image import VERSION

if TYPE_CHECKING:
    from hebbfuse.model.model import Model


def describe(model: "Model") -> list[str]:
    """The findings, the inferred links and the relations, in lines for a person."""
    network = model.learned.get("network", {"links": []})
    sections = {
        "findings": model.findings,
        "links": [_link(link, network["step_s"]) for link in network["links"]],
        "relations": [
            f"{one['output']} from {one['input']}: {relation_verdict(one)}"
            for one in model.learned.get("relations", [])
        ],
    }
    lines = [
        f"model format {model.image[VERSION]}, {model.image.nbytes} bytes of tables, {model.frame.upper()} frame",
        f"sensors: {model.sensors or 'as logged by another system'}",
    ]
    for title, entries in sections.items():
        lines += [f"{title}:", *(f"  {entry}" for entry in entries or ["none"])]
    return lines


def relation_verdict(stored: dict[str, Any]) -> str:
    """Whether one of `learned["relations"]` is in the tables, and how it did on stretches not learned from."""
    gain = f"removes {stored['held_out']:.0%} of the squared error" if stored["held_out"] >= 0.005 else "gains nothing"
    return f"{stored['use']}; {gain} on unseen stretches"


def _link(link: dict[str, Any], step_s: float) -> str:
    ends = f"{link['a']} - {link['b']}"
    return f"{ends}, {1000 * step_s * link['lag']:.0f} ms later" if link["lag"] else ends
