"""From networks to a bundle's graphs."""

import os

# The Hub's client reads this when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
