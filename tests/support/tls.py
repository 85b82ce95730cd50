"""A certificate authority that only a test trusts."""

import ssl

import trustme


class Authority:
    def __init__(self, folder):
        self._authority, self.file = trustme.CA(), folder / "ca.pem"
        self._authority.cert_pem.write_to_path(self.file)

    def server(self, name):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._authority.issue_cert(name).configure_cert(tls)
        return tls
