"""An object estimate as compressed MessagePack, by field name. The reader supplies the types."""

import zlib

import msgspec
import numpy as np

from cocut.features.io.cache import Arrays
from cocut.ranker.estimate import ObjectEstimate


def serialize_estimate(estimate: ObjectEstimate) -> Arrays:
    """Return a single array, since each member of a cache entry costs a separate read."""
    document = msgspec.msgpack.encode(estimate, enc_hook=_encode_array)
    return {"estimate": np.frombuffer(zlib.compress(document, 1), np.uint8)}


def deserialize_estimate[Appearance](
    arrays: Arrays, appearance_type: type[Appearance]
) -> ObjectEstimate[Appearance] | None:
    """Return None if `arrays` do not match the fields of the estimate and `appearance_type`."""
    estimate_type = ObjectEstimate[appearance_type]  # type: ignore[valid-type]
    try:
        document = zlib.decompress(arrays["estimate"].data)
        return msgspec.msgpack.decode(document, type=estimate_type, dec_hook=_decode_array)
    except KeyError, zlib.error, msgspec.DecodeError:
        return None


def _encode_array(array: np.ndarray | np.generic) -> object:
    if isinstance(array, np.generic):
        return array.item()
    is_fortran = array.flags.fnc  # kept, because the memory order decides how sums round
    return array.dtype.str, array.shape, is_fortran, array.tobytes("F" if is_fortran else "C")


def _decode_array(_: type, encoded: tuple[str, list[int], bool, bytes]) -> np.ndarray:
    dtype, shape, is_fortran, data = encoded
    return np.frombuffer(bytearray(data), dtype).reshape(shape, order="F" if is_fortran else "C")
