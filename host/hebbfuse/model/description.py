"""A model in words."""

from typing import TYPE_CHECKING, Any

from hebbfuse_protocol.image import VERSION

if TYPE_CHECKING:
    from hebbfuse.model.model import Model

DIRECTIONS = {"n": "north", "e": "east", "w": "west", "u": "up", "d": "down"}
# A model file has the names on the left.
PLAIN_NAMES = {"roll cue": "accelerometer roll", "pitch cue": "accelerometer pitch", "heading cue": "compass heading"}


def describe(model: "Model") -> list[str]:
    """The verdict, the findings, the inferred links and the relations, in lines for a person."""
    network = model.learned.get("network", {"links": []})
    sections = {
        "links": [_link(link, network["step_s"]) for link in network["links"]],
        "relations": [
            f"{plain_name(one['output'])} from {plain_name(one['input'])}: {relation_verdict(one)}"
            for one in model.learned.get("relations", [])
        ],
    }
    lines = [
        *outcome(model),
        "",
        f"model format {model.image[VERSION]}, {model.image.nbytes} bytes of tables, {model.frame.upper()} frame",
        f"sensors: {model.sensors or 'as logged by another system'}",
    ]
    for title, entries in sections.items():
        lines += [f"{title}:", *(f"  {entry}" for entry in entries or ["none"])]
    return lines


def outcome(model: "Model") -> list[str]:
    """The verdict and the problems, then the frame, and the details last."""
    verdict = [*model.verdict.lines(), ""] if model.verdict else []
    details = ["", "Details:", *(f"- {finding}" for finding in model.findings)] if model.findings else []
    return [*verdict, frame_sentence(model), *details]


def frame_sentence(model: "Model") -> str:
    text = f"The earth frame is {frame_name(model.frame)}"
    if model.frame_chosen or not model.learned:
        return text + "."
    return text + ", which suits how the board lay. Choose it with --frame."


def frame_name(frame: str) -> str:
    return f"{frame.upper()} ({', '.join(DIRECTIONS[letter] for letter in frame)})"


def plain_name(stored: str) -> str:
    """A signal's stored name, with or without its unit, as it is shown."""
    name = next((name for name in PLAIN_NAMES if stored.startswith(name)), None)
    return PLAIN_NAMES[name] + stored.removeprefix(name) if name else stored


def relation_verdict(stored: dict[str, Any]) -> str:
    """Whether one of `learned["relations"]` is in the tables, and how it did on stretches not learned from."""
    gain = f"removes {stored['held_out']:.0%} of the squared error" if stored["held_out"] >= 0.005 else "gains nothing"
    return f"{stored['use']}; {gain} on held-out data"


def _link(link: dict[str, Any], step_s: float) -> str:
    ends = f"{plain_name(link['a'])} - {plain_name(link['b'])}"
    return f"{ends}, {1000 * step_s * link['lag']:.0f} ms later" if link["lag"] else ends
