"""The certificate authority that sandboxes trust, and the certificates it issues for the hosts they ask for."""

import ipaddress
import secrets
import ssl
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from razzou_harness.files import nameless_file, write_atomically
from razzou_harness.sandbox.local.proxy.state import State

_PEM = serialization.Encoding.PEM


def create_authority(state: State) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"razzou-harness sandbox CA {secrets.token_hex(4)}")
    certificate = _draft(name, name, key, days=7300, authority=True).sign(key, hashes.SHA256())
    # The certificate goes first and returns last, so a crash never leaves it beside another's key.
    state.ca_certificate.unlink(missing_ok=True)
    write_atomically(state.ca_key, _pem(key), sync=True)
    write_atomically(state.ca_certificate, certificate.public_bytes(_PEM), 0o644, sync=True)


def server_context(state: State, host: str) -> ssl.SSLContext:
    return _issue(state, host, date.today())


@lru_cache(maxsize=512)
def _issue(state: State, host: str, _day: date) -> ssl.SSLContext:
    authority = x509.load_pem_x509_certificate(state.ca_certificate.read_bytes())
    authority_key = serialization.load_pem_private_key(state.ca_key.read_bytes(), None)
    assert isinstance(authority_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    # The host stays out of the common name, which ends at 64 characters.
    certificate = (
        _draft(_name("razzou-harness proxy"), authority.subject, key, days=30, authority=False)
        .add_extension(x509.SubjectAlternativeName([_alternative_name(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_alpn_protocols(["http/1.1"])
    with nameless_file() as file:  # `ssl` loads keys from files only
        file.write(_pem(key) + certificate.public_bytes(_PEM))
        file.flush()
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, *, days: int, authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=authority, path_length=0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
