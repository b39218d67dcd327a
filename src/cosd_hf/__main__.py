"""`python -m cosd_hf`, which is how `accelerate launch` starts the command."""

import sys

from cosd_cli.main import main

sys.exit(main())
