"""Where the broker is, read from `--mqtt`."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from egosense.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
FORM = "Write it as mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]."


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    tls: bool
    prefix: str
    user: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        """No message quotes the URL, which may hold a password."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
            port = parts.port
        except ValueError:
            raise InputError(f"--mqtt has a bad host or port. {FORM}") from None
        if parts.scheme not in PORTS or not parts.hostname:
            raise InputError(f"--mqtt is not a broker's URL. {FORM}")
        prefix = unquote(parts.path).strip("/") or "egosense"
        if "#" in url or parts.query or set(prefix) & set("+#$@\0"):
            raise InputError(
                "--mqtt has one of + # $ ? @ in its prefix. In a password, write # as %23, "
                "? as %3F and / as %2F."
            )
        return cls(
            host=parts.hostname,
            port=port or PORTS[parts.scheme],
            tls=parts.scheme == "mqtts",
            prefix=prefix,
            user=parts.username and unquote(parts.username),
            password=parts.password and unquote(parts.password),
        )

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
