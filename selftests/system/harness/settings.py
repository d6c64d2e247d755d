"""What a run takes from its environment."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("OSH_BUILD_DIR", SOURCE / "build"))
# scripts/deps unpacks each server's package here, under the package's name.
CACHE = Path(os.environ.get("OSH_CACHE_DIR", "/var/cache/osh"))
FORCED_BACKEND = os.environ.get("OSH_BACKEND")
IN_GUEST = "OSH_GUEST_KERNEL" in os.environ

# Seconds before any wait is called a hang. No test depends on something being fast.
PATIENCE = 120 if IN_GUEST else 30
