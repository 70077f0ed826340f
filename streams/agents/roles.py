"""The roles by name, in the order in which a check-in passes through them."""

from typing import Any

from streams.agents.encode import EncodeRole
from streams.agents.intake import IntakeRole
from streams.agents.monitor import MonitorRole
from streams.agents.role import Role
from streams.agents.tree import TreeRole

ROLES: dict[str, type[Role[Any]]] = {
    role.name: role for role in (IntakeRole, EncodeRole, TreeRole, MonitorRole)
}
