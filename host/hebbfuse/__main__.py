import sys

from hebbfuse.cli import main

sys.exit(main())
