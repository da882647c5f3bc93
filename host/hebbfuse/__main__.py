import sys

from hebbfuse.commands.cli import main

sys.exit(main())
