"""``iurs demo``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from . import _options as shared
from ._outputs import claim, is_drawn


def demo(
    out: Annotated[
        Path, Option("--out", "-o", metavar="DIR", help="The folder for the figures.")
    ] = Path("iurs-demo"),
    sample: Annotated[
        bool, Option("--sample", help="Write synthetic files to try the commands on, instead.")
    ] = False,
    force: shared.Force = False,
    seed: shared.Seed = 0,
) -> None:
    """Run every method on synthetic data, and draw the results.

    \b
    Examples:
      iurs demo --out figures
      iurs demo --sample --out practice
    """
    if sample:
        from ._sample import write_sample

        write_sample(out, seed, force)
        return

    from ._showcase import DEMO_TITLE, SECTIONS

    paths = [out / f"{name}.png" for name in SECTIONS]
    # The figures of an earlier demo are drawn again without asking.
    claim([path for path in paths if not is_drawn(path, DEMO_TITLE)], [], force)
    for section, path in zip(SECTIONS.values(), paths):
        print(*section(path, seed), "", sep="\n", flush=True)
    print(f"The figures are in {out}: {', '.join(path.name for path in paths)}")
