"""`python -m fewseg`."""

from fewseg.cli import main

raise SystemExit(main())
