/** Membership in a Bloom filter. It mirrors bloom_filter.py. */

import { computeCrc32, getConstants } from "../s2s_hub/utils/python.js";

const { HASH_COUNT } = getConstants("s2s_translation.bloom_filter");

/** @param {Uint8Array} bits @param {string} key */
export function containsKey(bits, key) {
  let state = computeCrc32(key);
  for (let count = 0; count < HASH_COUNT; count++) {
    state = (state * 48271) % (2 ** 31 - 1);
    const index = state % (8 * bits.length);
    if (!((bits[index >> 3] >> (index & 7)) & 1)) return false;
  }
  return true;
}
