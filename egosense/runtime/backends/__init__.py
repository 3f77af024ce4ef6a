"""What runs a bundle's graphs."""

import os

# ONNX Runtime's own builds report usage to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
