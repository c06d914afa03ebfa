#!/usr/bin/env python3
"""The `sonax` command of a bare clone."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "research"))
    from sonax.cli import main

    main()
