"""Options for commands whose help is divided into panels."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


AsJson = Annotated[
    bool, option("Output", None, "Print the result as JSON, not a summary.", "--json")
]
Server = Annotated[
    str | None, option("Server", "HOST:PORT", "Ask `afmgraph serve`. Separate several with commas.")
]
Tls = Annotated[
    Path | None, option("Server", "DIR", "This client's folder from `afmgraph certificates`.")
]
Thorough = Annotated[
    bool,
    option("Model", None, "Calibrate and take up to 8 views, or look once.", "--thorough/--fast"),
]
