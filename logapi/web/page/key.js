// A line's key is NANOSECONDS/POD_UID/CONTAINER/STREAM/NUMBER. Keys sort as text, in the order of the lines.

/** @param {string} key */
export function timeOf(key) {
  return Number(key.slice(0, 13));
}

/** @param {string} key */
export function partsOf(key) {
  const [, uid, , stream] = key.split("/");
  return { uid, stream };
}

/**
 * Returns a key that comes before all the lines of that time.
 * @param {number} time
 */
export function keyAt(time) {
  return `${String(Math.max(time, 0)).padStart(13, "0")}000000`;
}

/**
 * Returns where the key is among sorted lines, or where it would be.
 * @param {{key: string}[]} lines
 * @param {string} key
 */
export function placeOf(lines, key) {
  let [low, high] = [0, lines.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lines[middle].key < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}
