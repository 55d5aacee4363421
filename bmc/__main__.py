"""The `bmc` program."""

import os
import signal


def main() -> None:
    # An import that is interrupted ends in a traceback, and there is nothing to save yet.
    usual = signal.signal(signal.SIGINT, lambda number, frame: os._exit(130))
    from bmc.cli import main as cli

    signal.signal(signal.SIGINT, usual)
    cli.main()


if __name__ == "__main__":
    main()
