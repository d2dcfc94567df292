"""Detecting a truncated container from the size that it declares. Decoders accept such files."""

import os
from typing import IO

TRUNCATED_MESSAGE = "damaged (the file is truncated)"
EBML_SIGNATURE = b"\x1a\x45\xdf\xa3"


def is_truncated_container(file: IO[bytes]) -> bool:
    """Return whether an ISO media (HEIC, MP4, MOV), AVI or Matroska file ends prematurely."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(8)
    if header[4:] == b"ftyp":
        return _find_media_data_end(file, file_size) > file_size
    if header.startswith(b"RIFF"):  # a stream of unknown length declares all ones
        return file_size < 8 + int.from_bytes(header[4:], "little") < 2**32
    if header.startswith(EBML_SIGNATURE):
        file.seek(0)
        file.seek(_read_element_size(file), os.SEEK_CUR)  # the header; the segment follows it
        return _read_element_size(file) + file.tell() > file_size
    return False


def _find_media_data_end(file: IO[bytes], file_size: int) -> int:
    """Walk the boxes, each headed by its size and type, to the end of the pixel data, `mdat`."""
    offset = 0
    while offset < file_size:
        file.seek(offset)
        header = file.read(16)
        box_size = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        offset += box_size
        if header[4:8] == b"mdat" or not box_size:
            break
    return offset


def _read_element_size(file: IO[bytes]) -> int:
    """Read a 4-byte EBML id and a variable-length size (RFC 8794). An unknown size is 0."""
    first_byte = file.read(5)[4:]
    length = 9 - int.from_bytes(first_byte).bit_length()
    unknown_size = 2 ** (7 * length) - 1
    size = int.from_bytes(first_byte + file.read(length - 1)) & unknown_size
    return 0 if size == unknown_size else size
