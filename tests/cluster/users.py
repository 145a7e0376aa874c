"""Unprivileged accounts to act as."""

import os
import pwd
from dataclasses import dataclass
from unittest import SkipTest

# Every Debian system has these, each with a group of its own, so tests need not add accounts.
_SPARE_ACCOUNTS = ("games", "lp", "news", "uucp")
_FIRST_NAMELESS = 61000


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int

    @classmethod
    def named(cls, name: str) -> "User":
        entry = pwd.getpwnam(name)
        return cls(name, entry.pw_uid, entry.pw_gid)

    @classmethod
    def numbered(cls, number: int) -> "User":
        """One of any number of users with no account. They can submit jobs, but not run them."""
        return cls(str(_FIRST_NAMELESS + number), _FIRST_NAMELESS + number, _FIRST_NAMELESS)

    @classmethod
    def current(cls) -> "User":
        return cls.named(pwd.getpwuid(os.geteuid()).pw_name)

    def __str__(self) -> str:
        return self.name


def other_users() -> list[User]:
    """Return four ordinary users. Skips the calling test unless it runs as root."""
    if os.geteuid() != 0:
        raise SkipTest("acting as other users needs root")
    return [User.named(name) for name in _SPARE_ACCOUNTS]
