"""`python -m warpwood` runs the command line."""

import sys

from warpwood.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
