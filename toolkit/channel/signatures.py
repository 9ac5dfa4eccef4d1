"""Detached signatures and attestations: files named after a package or wheel, plus a suffix."""

from pathlib import Path

from toolkit.channel.storage.base import ChannelReader

# A web server cannot list directories, so every type of source is probed for the same suffixes.
SIGNATURE_SUFFIXES = (
    ".sigstore.json",
    ".sigstore",
    ".sigs",
    ".v0.sigs",
    ".sig",
    ".asc",
    ".minisig",
    ".bundle",
    ".pem",
    ".crt",
    ".provenance",
    ".publish.attestation",
    ".intoto.jsonl",
)


def find_signatures(path: Path) -> dict[str, Path]:
    """Return the signature files of `path`, or of its target if it is a symlink, by suffix."""
    signed_paths = [path.resolve(), path] if path.is_symlink() else [path]
    return {
        suffix: signature_path
        for signed_path in signed_paths
        for suffix in SIGNATURE_SUFFIXES
        if (signature_path := Path(f"{signed_path}{suffix}")).is_file()
    }


def download_signatures(reader: ChannelReader, key: str, local_path: Path) -> None:
    """Download the signatures of the file `key` into the directory of its copy `local_path`."""
    for suffix in SIGNATURE_SUFFIXES:
        if (data := reader.read(key + suffix)) is not None:
            Path(f"{local_path}{suffix}").write_bytes(data)
