"""A Bloom filter as a base64 string, which stores a corpus's words in the config without listing them."""

import base64
import zlib
from collections.abc import Collection, Iterator
from functools import lru_cache

_BYTES_PER_KEY, _HASH_COUNT = 2, 8  # A false positive rate of 0.06%.
_MIN_BYTES = 64


def build_bloom_filter(keys: Collection[str]) -> str:
    bits = bytearray(max(_MIN_BYTES, _BYTES_PER_KEY * len(keys)))
    for key in keys:
        for index in _iter_bit_indices(key, 8 * len(bits)):
            bits[index // 8] |= 1 << index % 8
    return base64.b64encode(bits).decode()


def contains_key(bloom_filter: str, key: str) -> bool:
    bits = _decode_filter(bloom_filter)
    return all(bits[index // 8] >> index % 8 & 1 for index in _iter_bit_indices(key, 8 * len(bits)))


def _iter_bit_indices(key: str, bit_count: int) -> Iterator[int]:
    """The CRC-32 of `key` seeds a Lehmer generator, whose products fit in a JavaScript number."""
    state = zlib.crc32(key.encode())
    for _ in range(_HASH_COUNT):
        state = state * 48271 % (2**31 - 1)
        yield state % bit_count


_decode_filter = lru_cache(maxsize=8)(base64.b64decode)
