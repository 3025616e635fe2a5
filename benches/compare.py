"""Time every public function and command beside a peer: small, usual and ten times larger."""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

from harness import peak_mebibytes, seconds

AREAS = sorted(path.stem for path in Path(__file__).with_name("cases").glob("[!_]*.py"))
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def measure(area, pattern, budget):
    """Print a row of JSON for each case and size."""
    warnings.simplefilter("ignore")
    for case in importlib.import_module(f"cases.{area}").cases():
        for size in case.sizes if re.search(pattern, f"{area}/{case.name}") else ():
            own, other = case.build(size)
            row = {"area": area, "case": case.name, "size": str(size), "peer": case.peer}
            row["mebibytes"] = peak_mebibytes(own)
            row["seconds"], row["peer_seconds"] = seconds(own, budget), seconds(other, budget)
            print(json.dumps(row), flush=True)


def rows(options):
    """Run each area in a process of its own, as the thread limits are read at start-up."""
    for threads in options.threads:
        limits = dict.fromkeys(THREAD_LIMITS, str(threads))
        for area in options.areas:
            command = [sys.executable, __file__, *sys.argv[1:], "--worker", area]
            with subprocess.Popen(
                command, env=os.environ | limits, stdout=subprocess.PIPE
            ) as child:
                yield from (json.loads(line) | {"threads": threads} for line in child.stdout)
            if child.returncode:
                sys.exit(f"the {area} cases failed")


def show(row):
    ratio = row["peer_seconds"] / row["seconds"]
    memory = "" if row["mebibytes"] is None else f"{row['mebibytes']:.1f}"
    print(
        f"{row['area'] + '/' + row['case']:44} {row['size']:>16} {row['threads']:7} "
        f"{row['seconds'] * 1e3:10.3f} {memory:>7} {ratio:7.1f}x {row['peer']}"
        + ("  <- under 2x" if ratio < 2 else ""),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default="", help="a regular expression on area/name")
    parser.add_argument("--areas", nargs="+", choices=AREAS, default=AREAS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each timing")
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return measure(options.worker, options.cases, options.budget)
    print(f"{'case':44} {'size':>16} {'threads':7} {'ms':>10} {'MiB':>7} speed-up over")
    table = []
    for row in rows(options):
        show(row)
        table.append(row)
    if options.json:
        options.json.write_text(json.dumps(table, indent=1))
    return None


if __name__ == "__main__":
    main()
