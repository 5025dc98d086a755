"""The `kgstore` command, with a module or package for each command group.

A command passes its options to one `Store` method and prints the record that it returns. This
package imports no heavy library until a command runs, so that `--help` starts quickly.
"""

# Importing a group registers its commands.
from kgstore.cli import admin, believe, load, predict, query
from kgstore.cli.base import main

__all__ = ["admin", "believe", "load", "main", "predict", "query"]
