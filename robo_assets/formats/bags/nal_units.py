"""The units of a message of H.264 or H.265, each of which follows a start code."""

CODECS = ("h264", "hevc")

_START_CODE = b"\0\0\1"
_H264_SLICES, _H264_PPS = range(1, 6), 8
_HEVC_SLICES = range(32)


def count_slices(data: bytes, codec: str) -> int:
    return sum(_is_slice(unit, codec) for unit in _units(data))


def ends_in_slice(data: bytes, codec: str) -> bool:
    last = data.rpartition(_START_CODE)[2]
    return bool(last) and _is_slice(last, codec)


def has_cabac(keyframe: bytes) -> bool:
    """Whether H.264 is coded arithmetically. Its other coding counts the bytes of a slice."""
    flags = [_is_cabac(unit) for unit in _units(keyframe) if unit[0] & 31 == _H264_PPS]
    return bool(flags) and all(flags)


def _units(data: bytes) -> list[bytes]:
    """Those with more than a header."""
    return [unit for unit in data.split(_START_CODE)[1:] if len(unit) > 2]


def _is_slice(unit: bytes, codec: str) -> bool:
    return unit[0] & 31 in _H264_SLICES if codec == "h264" else unit[0] >> 1 in _HEVC_SLICES


def _is_cabac(pps: bytes) -> bool:
    """The flag follows two ids. Each is some zeros, a one, and as many bits again."""
    bits = "".join(f"{byte:08b}" for byte in pps[1:6])
    for _ in range(2):
        bits = bits[2 * bits.find("1") + 1 :]
    return bits.startswith("1")
