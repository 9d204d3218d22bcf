"""A throwaway certificate authority for TLS between a server and the nodes."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._key = _new_key()
        self.file = folder / "authority.crt"
        extensions = x509.BasicConstraints(ca=True, path_length=0), SIGNS_CERTIFICATES
        self.file.write_bytes(self._sign("authority", self._key, extensions))

    def issue(self, name, hosts, dns_names=()):
        """The files of a new certificate and of its key."""
        key = _new_key()
        addresses = x509.SubjectAlternativeName(
            [*(x509.IPAddress(ip_address(host)) for host in hosts), *map(x509.DNSName, dns_names)]
        )
        certificate_file, key_file = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        certificate_file.write_bytes(self._sign(name, key, [addresses]))
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        return certificate_file, key_file

    def without_key_usage(self):
        """This authority's file as `openssl req -x509` makes one, which Python 3.13 refuses."""
        file = self._folder / "bare-authority.crt"
        extensions = [x509.BasicConstraints(ca=True, path_length=None)]
        file.write_bytes(self._sign("authority", self._key, extensions))
        return file

    def _sign(self, name, key, extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=30),
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            critical = isinstance(extension, x509.BasicConstraints)
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
