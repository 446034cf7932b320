"""Which encoding a file has, among those that tools and Excel write."""

from typing import IO


def encoding_of(file: IO[bytes], sample_bytes: int = -1) -> str:
    """UTF-8, UTF-16, or the Western encoding of Windows or of old Macs."""
    sample = file.read(sample_bytes)
    if sample.isascii():
        return "utf-8"
    import ftfy  # slow to load, and seldom needed

    if len(sample) == sample_bytes:  # it may end within a character
        while sample[-1:] > b"\x7f":
            sample = sample[:-2]
    encoding = ftfy.guess_bytes(sample)[1]
    return "utf-8-sig" if encoding.startswith("utf-8") else encoding
