import sys

from ttlgen.cli import main

sys.exit(main())
