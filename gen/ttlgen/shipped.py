"""Where the files that come with ttlgen lie."""

import importlib
from pathlib import Path

# These folders are side by side, in a checkout as in an installed package.
TEMPLATES = Path(importlib.import_module("ttlgen.templates").__path__[0])
SPECS = TEMPLATES.with_name("specs")
CMAKE = TEMPLATES.with_name("cmake")
