"""The blank model's gains."""

from hebbfuse_protocol import defaults, layout


def test_every_gain_has_a_default():
    assert sorted(defaults.BLANK_GAINS) == list(range(layout.GAINS, layout.GAINS + layout.GAIN_WORDS))
