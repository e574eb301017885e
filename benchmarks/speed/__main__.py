"""Time each feature through each interface, with its peak memory, at a small size and at ten times that.

Each measurement is a new process. Run this on an idle machine, under Linux or macOS.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import sections
from benchmarks.speed.bench import Bench, FailedError, machine

SECTIONS = {
    name: getattr(sections, name)
    for name in (
        *("start", "folder", "avx2", "gpu", "suggest", "studio", "jobs", "fit", "classes", "jpegs", "tiles", "scans"),
        *("readers", "exports", "report", "training", "libraries", "limits"),
    )
}


def main() -> int:
    listed = "\n".join(f"  {name:10} {section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"sections:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="holds isic2017, voc2007, cracks, chaos_t2 and formats")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, metavar="SECTION", help="default: all but limits")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it works")
    parser.add_argument("--quality", choices=("fast", "best"), default="fast")
    arguments = parser.parse_args()

    print(f"{machine()}; quality {arguments.quality}{'; QUICK, so not for quoting' * arguments.quick}\n")
    print("| What | Interface | Size | Seconds | Peak GB | Growth in time, memory |\n|---|---|---|---|---|---|")
    failed, began = False, time.perf_counter()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.data.resolve(), Path(work), arguments.quick, arguments.quality)
        for name in arguments.only or [name for name in SECTIONS if name != "limits"]:
            start = time.perf_counter()
            try:
                SECTIONS[name](bench)
            except FailedError as error:
                failed = True
                bench.verdicts.append(f"| Section `{name}` | | FAILED |")
                print(error, file=sys.stderr)
            print(f"({name}: {time.perf_counter() - start:.0f} s)", file=sys.stderr, flush=True)
    print("\n| Figure | Goal | Measured |\n|---|---|---|", *bench.verdicts, sep="\n")
    print(f"\nThe run took {(time.perf_counter() - began) / 60:.1f} minutes.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
