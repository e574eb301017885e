"""The command line: parsing and printing only."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from fewseg.cli.commands import app
from fewseg.cli.printing import messages, say
from fewseg.cli.research import evaluate, train
from fewseg.cli.studio import studio
from fewseg.errors import InputError

app.command(studio, sort_key=0)
app.command(train, sort_key=7)
app.command(evaluate, sort_key=8)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 if all was done, 1 if only part was, and 2 if nothing could start."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Or each retry of a download prints two warnings.
    # Where other programs share the cores, OpenMP's spinning threads make a fit five times as slow.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    atexit.register(gc.freeze)  # Searching torch's objects for garbage would add half a second to the exit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with messages():
            return int(app(arguments, exit_on_error=False, result_action="return_value") or 0)
    except CycloptsError:
        return 2
    except InputError as error:
        say(f"error: {error}", style="red")
        return 2
    except OSError as error:
        say(f"error: {error}. Put that right and run the same command again: finished work is kept.", style="red")
        return 1
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        return 130
