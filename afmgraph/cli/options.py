"""Options for commands whose help is divided into panels."""

from typing import Any

import typer


def option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)
