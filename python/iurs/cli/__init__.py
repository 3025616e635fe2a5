"""The ``iurs`` command. Each subcommand is the function of its name in the module of its name."""

from __future__ import annotations

import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

import typer

from .._core import __version__
from .._errors import IursWarning
from ._console import complain, explained
from ._demo import demo
from ._evaluate import evaluate
from ._locate import locate
from ._mixture import mixture
from ._ransac import ransac
from ._shapes import shapes
from ._train import train

_ABOUT = """Fit models to messy data and images.

\b
Example: mark 30 photographs, and have the others landmarked.
  iurs train marked.tps photos -o wings.iurs
  iurs locate wings.iurs photos -o all.tps
  iurs shapes all.tps
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default the one on the command line, and give its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments == ["--version"]:
        print(f"iurs {__version__}")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal lacks is no failure
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="default", category=IursWarning):
        warnings.showwarning = lambda message, *_: complain("warning", explained(message))
        try:
            return _application()(arguments, prog_name="iurs", standalone_mode=False) or 0
        except (KeyboardInterrupt, typer.Abort):
            return 130
        except BrokenPipeError:  # as after `| head`; Python would complain again on leaving
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (OSError, ValueError, TypeError, MemoryError) as error:
            complain("error", explained(error))
            return 1
        except Exception as error:
            if not hasattr(error, "format_message"):  # typer does not export its usage errors' base
                raise
            command = getattr(getattr(error, "ctx", None), "command_path", "iurs")
            cause = error.format_message().rstrip(".")
            cause += "" if cause.endswith("?") else "."
            if re.search("number|float", cause) and re.search(r"\d,\d", " ".join(arguments)):
                cause += " Write decimals with a point, as in 0.05."
            complain("error", f"{cause} See `{command} --help`.")
            return 2


def _application() -> typer.Typer:
    application = typer.Typer(
        help=_ABOUT,
        add_completion=False,
        rich_markup_mode=None,  # importing rich would double the time to answer --help
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in (demo, train, evaluate, locate, shapes, ransac, mixture):
        application.command()(command)
    return application
