"""The kernel's size and instructions on each core, and its speed on this computer beside VQF's batch update."""

import argparse
import time
from functools import partial

import numpy as np
import vqf
from timing import best_s

from hebbfuse.logs import read_log
from hebbfuse.model import Model
from hebbfuse.toolchain.build import build_kernel
from hebbfuse.toolchain.cost import measure_cost
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_protocol import record
from hebbfuse_protocol.output import ATTITUDE_WORDS

cpu_s = partial(best_s, repeats=20, clock=time.process_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--model", help="default: the blank model")
    args = parser.parse_args()
    model = Model.load(args.model) if args.model else Model.blank()
    records = model.quantiser.records(read_log(args.log))

    print(f"loading the host kernel: {cpu_s(load_kernel, repeats=1):.2f} s")
    kernel, outputs = load_kernel(), np.empty((len(records), ATTITUDE_WORDS), np.int32)
    ours = cpu_s(lambda: kernel.run(np.zeros(kernel.sizes.state, np.int32), model.image, records, outputs))
    firsts = (record.GYRO, record.ACCEL, record.MAG)
    axes = [records[:, first : first + 3] * unit for first, unit in zip(firsts, model.quantiser.count_si, strict=True)]
    theirs = cpu_s(lambda: vqf.VQF(np.median(records[:, record.DT_US]) * 1e-6).updateBatch(*axes))
    print(f"host: {len(records) / ours / 1e6:.2f} M samples/s; VQF {len(records) / theirs / 1e6:.2f}")

    for arch, cost in measure_cost(model.image, records).items():
        size = len(build_kernel(arch))
        print(f"{arch}: {size:,} bytes; mean {cost.mean:,}, worst {cost.worst:,} instructions a sample")


if __name__ == "__main__":
    main()
