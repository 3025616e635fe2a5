"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Search(StrEnum):
    CASCADE = "cascade"
    PROFILE = "profile"


LandmarkFile = Annotated[
    Path, Argument(metavar="LANDMARKS", help="A landmark file, or a folder of them.")
]
ImagePaths = Annotated[
    list[Path], Argument(metavar="IMAGES", help="Folders of images, or image files.")
]

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the result: .png, .pdf or .svg.")]
Force = Annotated[
    bool, Option("--force", help="Replace earlier results. Inputs are never replaced.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="Another seed gives other random choices.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", min=1, help="Cores to use. [default: all]")
]

Columns = Annotated[
    str | None,
    Option(metavar="A,B,...", help="The columns to use, by heading or by number from 1."),
]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark, where the file leaves it open.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="For a file that is not UTF-8: cp1252, utf-16, ...")
]

Dim = Annotated[int | None, Option(metavar="2|3", help="The dimension, if the file does not say.")]
Group = Annotated[str | None, Option(metavar="NAME", help="Which of a file's groups to read.")]
Missing = Annotated[
    str,
    Option(metavar="CODE", help="The number that marks a missing point, or none to keep -1 -1."),
]
Layout = Annotated[
    str | None,
    Option(metavar="ORDER", help="For a bare table: xyxy, xxyy, columns-xyxy or columns-xxyy."),
]
Curves = Annotated[bool, Option("--curves", help="Take the points of TPS curves as landmarks too.")]

SearchKind = Annotated[Search, Option(help="cascade is more accurate; profile trains faster.")]
YUp = Annotated[
    bool | None,
    Option(
        "--y-up/--y-down",
        help="Whether y counts from the bottom or the top row. [default: up in TPS only]",
        show_default=False,
    ),
]
Exif = Annotated[
    bool, Option("--exif/--no-exif", help="Turn photographs as the camera's tag says, or not.")
]
