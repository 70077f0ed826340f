"""The account of events: received = accepted + duplicate + late + rejected."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from mobtree_stream.checkins.rejects import Reason, Rejected, count_reasons


class Account(msgspec.Struct, omit_defaults=True):
    """Each stage counts what it sees, and the stages' accounts are added up."""

    received: int = 0
    duplicate: int = 0
    rejects: dict[str, int] = {}  # by reason, late events included
    users: int = 0
    days: int = 0
    warm_days: int = 0
    published: int = 0
    withheld: int = 0

    @classmethod
    def total(cls, accounts: Iterable["Account"]) -> "Account":
        whole = cls()
        for account in accounts:
            for name in cls.__struct_fields__:
                if name != "rejects":
                    setattr(whole, name, getattr(whole, name) + getattr(account, name))
            whole.rejects = dict(Counter(whole.rejects) + Counter(account.rejects))
        return whole

    def count_rejects(self, rows: Rejected) -> None:
        if len(rows):
            self.rejects = dict(Counter(self.rejects) + count_reasons(rows))

    def summary(self) -> dict[str, Any]:
        """Duplicates are found when their date closes, and count as accepted until then."""
        rejects = {
            reason: count for reason, count in sorted(self.rejects.items()) if reason != Reason.late.name
        }
        turned_away = {
            "duplicate": self.duplicate,
            "late": self.rejects.get(Reason.late.name, 0),
            "rejected": sum(rejects.values()),
        }
        accepted = self.received - sum(turned_away.values())
        return {
            "version": 1,
            "events": {"received": self.received, "accepted": accepted, **turned_away},
            "rejects": rejects,
            "users": self.users,
            "days": {"encoded": self.days, "warm": self.warm_days},
            "releases": {"published": self.published, "withheld": self.withheld},
        }
