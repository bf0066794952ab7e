"""The build back end, for pip. The package is built already, so this only packs it, and needs nothing installed."""

from __future__ import annotations

import base64
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

from _contents import FILES, NAME, PLATFORM, VERSION  # type: ignore

FOLDER = Path(__file__).parent
RELEASE = f"{NAME.lower()}-{VERSION}"
METADATA = f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {VERSION}\nRequires-Python: >=3.10\nRequires-Dist: numpy\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """Writes a wheel for the library's platform and any Python, and returns its name."""
    tag = f"py3-none-{PLATFORM}"
    records = []
    with zipfile.ZipFile(Path(wheel_directory, f"{RELEASE}-{tag}.whl"), "w", zipfile.ZIP_DEFLATED) as wheel:

        def add(path: str, data: bytes) -> None:
            wheel.writestr(path, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            records.append(f"{path},sha256={digest},{len(data)}\n")

        for name in FILES:
            add(f"{NAME}/{name}", (FOLDER / name).read_bytes())
        info = f"{RELEASE}.dist-info"
        add(f"{info}/METADATA", METADATA.encode())
        add(f"{info}/WHEEL", f"Wheel-Version: 1.0\nGenerator: onnxc\nRoot-Is-Purelib: false\nTag: {tag}\n".encode())
        wheel.writestr(f"{info}/RECORD", "".join(records) + f"{info}/RECORD,,\n")
    return f"{RELEASE}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Writes the folder as an archive, and returns its name."""
    with tarfile.open(Path(sdist_directory, f"{RELEASE}.tar.gz"), "w:gz") as archive:
        for name in (*FILES, "pyproject.toml", "_contents.py", "_wheel.py"):
            archive.add(FOLDER / name, f"{RELEASE}/{name}")
        info = tarfile.TarInfo(f"{RELEASE}/PKG-INFO")
        info.size = len(METADATA)
        archive.addfile(info, io.BytesIO(METADATA.encode()))
    return f"{RELEASE}.tar.gz"
