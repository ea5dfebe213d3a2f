"""How a text begins that a spreadsheet would run. In CSV, recli puts an apostrophe before it."""

import re

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
