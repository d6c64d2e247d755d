"""What system tests import. docs/testing.md describes it."""

from .case import SystemTest, only_on, slow_in_guests
from .commands import Result, Shell, execute, wait_until
from .instance import Instance, Sandbox
from .policies import CURL, endpoint, network_policy
from .settings import PATIENCE
from .world import ECHO_PORT, USER_ID, World, put

__all__ = [
    "CURL", "ECHO_PORT", "Instance", "PATIENCE", "Result", "Sandbox", "Shell", "SystemTest",
    "USER_ID", "World", "endpoint", "execute", "network_policy", "only_on", "put", "slow_in_guests",
    "wait_until",
]
