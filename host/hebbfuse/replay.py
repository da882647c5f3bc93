"""The board's kernel, run over logs on the host."""

import numpy as np

from hebbfuse.quantiser import Words
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.kernel import STATE_WORDS
from hebbfuse_protocol.output import ATTITUDE_WORDS


def run_records(image: Words, records: Words) -> Words:
    """The output words of a fresh estimator after each record."""
    outputs = np.empty((len(records), ATTITUDE_WORDS), np.int32)
    load_kernel().run(np.zeros(STATE_WORDS, np.int32), image, records, outputs)
    return outputs
