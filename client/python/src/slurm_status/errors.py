"""What the client raises. An unknown job is an `Outcome`, not an error, except in `why`."""


class Error(Exception):
    """The base of all errors here."""


class ConfigError(Error):
    """The address, the site file, a certificate or the cluster's name cannot be used."""


class Unavailable(Error):
    """Cannot tell now. This never means that a job has ended: ask again."""


class Unreachable(Unavailable):
    """No proxy answered."""


class Unauthenticated(Error):
    """The proxy did not accept the caller's identity."""


class PermissionDenied(Error):
    """The caller may not ask this."""


class InvalidRequest(Error, ValueError):
    """The request is malformed."""


class NotFound(Error, LookupError):
    """Slurm has no such job, or would not show it to the caller."""


class LimitExceeded(Error):
    """One of the proxy's limits refused the call. The message names it."""


class Unsupported(Error):
    """This proxy or cluster cannot answer that, as with accounting where none is kept."""


class Timeout(Unavailable, TimeoutError):
    """The time ran out. The jobs are unaffected."""
