"""Print today's blank gains and trust as the module of literals that a migration step keeps.

python tools/print_blank_words.py > host/hebbfuse/model/version2_blank.py
"""

from hebbfuse_protocol import defaults, image, layout

TRUST_SOCKETS = ("NEAR_TRUST", "GYRO_TRUST", "MAG_TRUST", "FIELD_TRUST")


def main() -> None:
    words = image.blank(1, 1, 1)
    names = list(vars(layout))
    gains = {getattr(layout, name): name for name in names[names.index("GAINS") + 1 : names.index("GAIN_WORDS")]}
    assert gains.keys() == defaults.BLANK_GAINS.keys() == set(range(layout.GAINS, layout.TABLES))
    print(f'"""The blank gains and trust of format {image.FORMAT_VERSION}, from tools/print_blank_words.py."""\n')
    print("# In the image's order.\nGAINS = {")
    for word, name in sorted(gains.items()):
        print(f'    "{name}": {words[word]},')
    print("}\n\n# Straight lines: the channel, the last input, and the spread at an input of 0 and at the last.")
    print("TRUST = {")
    for name in TRUST_SOCKETS:
        table = words[layout.TABLES + getattr(layout, name) * layout.TABLE_WORDS :]
        line = tuple(table[word] for word in (layout.SOURCE, layout.HIGH, layout.KNOTS, layout.KNOTS + layout.CELLS))
        print(f'    "{name}": {line},')
    print("}")


if __name__ == "__main__":
    main()
