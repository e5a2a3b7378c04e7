"""`python -m rl_lessons`."""

import sys

from .cli import main

sys.exit(main())
