"""What `hebbfuse relate` has learned, as one self-contained page."""

from collections.abc import Sequence

from hebbfuse.io.files import PathLike
from hebbfuse.network import Network
from hebbfuse.reports import figures, page
from hebbfuse.reports.links import describe, pairing

MOST_DRAWN = 60


def write_network_report(network: Network, notes: Sequence[str], path: PathLike, title: str) -> None:
    """The links in words, the network, and each link's Hebbian matrix and decoded curve."""
    figure, (axes,) = figures.panels(size=(8.0, 4.6 if len(network.names) < 20 else 7.0))
    figures.draw_network(axes, network.names, network.links)
    caption = "A thicker line is a stronger link. An arrow points at the follower; its number is the lag in samples."
    blocks = [page.bullets([*describe(network), *notes]), page.heading("Network"), page.picture(figure, caption)]
    pictures = []
    for link in network.links[:MOST_DRAWN]:
        pair = network.direction(link)
        figure, (axes,) = figures.panels(size=(3.6, 2.9))
        figures.draw_relation(axes, network.relations[pair], *pair)
        pictures.append(page.picture(figure, f"{pairing(link)}, strength {link.strength:.2f}"))
    if pictures:
        cut = f" Only the {MOST_DRAWN} strongest links are drawn." if len(network.links) > MOST_DRAWN else ""
        blocks += [page.heading("Relations"), page.paragraph(figures.RELATION_KEY + cut), page.grid(pictures)]
    page.write_page(path, title, blocks)
