"""Fingerprints and encrypts secrets with a key that is not in the database.

A proof, format 1, is `1.KEY.FINGERPRINT`, and then `.CIPHERTEXT` for a secret that is stored. KEY tells which key made
it. The fingerprint is an HMAC. It is also the nonce for AES-GCM, so that equal secrets are stored alike.
"""

from __future__ import annotations

import hmac
from typing import Any

LEFT_OUT = f"1.{'0' * 8}.{'0' * 24}.0"  # the proof of a secret that a run's file does not have


class Key:
    def __init__(self, material: bytes) -> None:
        self.material = material
        self._for_fingerprints, self._for_encryption, label = (
            hmac.digest(material, use, "sha256") for use in (b"fingerprints", b"encryption", b"label")
        )
        self._prefix = f"1.{label[:4].hex()}."

    def fingerprint(self, value: str) -> str:
        return hmac.digest(self._for_fingerprints, _encoded(value), "sha256")[:12].hex()

    def proof(self, value: str) -> str:
        return self._prefix + self.fingerprint(value)

    def seal(self, value: str) -> str:
        """A proof that holds the value."""
        encrypted = self._cipher().encrypt(bytes.fromhex(self.fingerprint(value)), _encoded(value), None)
        return f"{self.proof(value)}.{encrypted.hex()}"

    def has_made(self, proof: str) -> bool:
        return proof.startswith(self._prefix)

    def open(self, proof: str) -> str | None:
        """The value in a sealed proof, or None if that is damaged."""
        from cryptography.exceptions import InvalidTag

        try:
            _, _, fingerprint, encrypted = proof.split(".")
            data: bytes = self._cipher().decrypt(bytes.fromhex(fingerprint), bytes.fromhex(encrypted), None)
        except (InvalidTag, ValueError):
            return None
        return data.decode("utf-8", "surrogatepass")

    def _cipher(self) -> Any:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # most runs never need it

        return AESGCM(self._for_encryption)


def is_left_out(proof: str) -> bool:
    """Within a pickle it keeps its length."""
    return proof.startswith(LEFT_OUT[:-2])


def is_sealed(proof: str) -> bool:
    return proof.count(".") == 3


def _encoded(value: str) -> bytes:
    return value.encode("utf-8", "surrogatepass")
