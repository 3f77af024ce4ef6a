"""The TLS certificate: the user's own, or a self-signed one that is made on first use."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from egosense.errors import InputError
from egosense.folders import home_folder
from egosense.network import reachable_hosts
from egosense.secret_store import read_secret, renew_secret

_FILE = "tls.pem"
# The longest that iOS and macOS accept.
_LIFETIME = timedelta(days=825)
_DAY = timedelta(days=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True, slots=True)
class Certificate:
    file: Path
    # None if the key is in `file`.
    key_file: Path | None
    is_self_made: bool
    content: x509.Certificate

    @property
    def fingerprint(self) -> str:
        """SHA-256, as browsers show it."""
        return self.content.fingerprint(hashes.SHA256()).hex(":").upper()

    @property
    def pem(self) -> str:
        return self.content.public_bytes(_PEM).decode()


def load_certificate(file: Path | None = None, key_file: Path | None = None) -> Certificate:
    if file:
        fix = "Give --cert a PEM file, and --key its private key with no password."
        return Certificate(file, key_file, False, _read(file, key_file, fix))
    if key_file:
        raise InputError("--key is the private key of a certificate. Add --cert FILE.")
    read_secret(_FILE, _self_signed)
    file, fix = home_folder() / _FILE, "Delete it, and a new one is made."
    if _read(file, None, fix).not_valid_after_utc < datetime.now(timezone.utc) + 7 * _DAY:
        renew_secret(_FILE, _self_signed)
    return Certificate(file, None, True, _read(file, None, fix))


def _read(file: Path, key_file: Path | None, fix: str) -> x509.Certificate:
    try:
        # With no password at all, OpenSSL would prompt for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, key_file, password="")
        return x509.load_pem_x509_certificates(file.read_bytes())[0]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the certificate {file} ({error}). {fix}") from error


def _self_signed() -> str:
    """A key and its certificate. It is no authority, so trusting it vouches for no other site."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "egosense")])
    machine = socket.gethostname().removesuffix(".local")
    names = [name for name in ("localhost", machine, f"{machine}.local") if name.isascii()]
    addresses = map(ipaddress.ip_address, {"127.0.0.1", "::1", *reachable_hosts("0.0.0.0")})
    alternatives = [*map(x509.DNSName, names), *map(x509.IPAddress, addresses)]
    start = datetime.now(timezone.utc) - _DAY
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LIFETIME - _DAY)
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (private + certificate.public_bytes(_PEM)).decode()
