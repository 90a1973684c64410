// A msgpack codec for the values that the protocol carries.

const toUtf8 = new TextEncoder();
const fromUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const dataView = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
export const isPlainObject = (value) =>
  typeof value === "object" &&
  value !== null &&
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

/** Sets a property. A plain assignment to `__proto__` would replace the prototype instead. */
export function setOwn(object, key, value) {
  if (key !== "__proto__") object[key] = value;
  else {
    const descriptor = { value, writable: true, enumerable: true, configurable: true };
    Object.defineProperty(object, key, descriptor);
  }
}

/** A number that is packed as a float even when it is whole. */
export class Float {
  constructor(value) {
    this.value = value;
  }
}

class Packer {
  #bytes = new Uint8Array(64);
  #view = dataView(this.#bytes);
  #length = 0;

  packAll(value, depth) {
    this.#value(value, depth);
    return this.#bytes.slice(0, this.#length);
  }

  /** `depth` is how many arrays and maps may still be opened, which also stops a cycle. */
  #value(value, depth) {
    if (value === null || value === undefined) this.#byte(0xc0);
    else if (typeof value === "boolean") this.#byte(value ? 0xc3 : 0xc2);
    else if (typeof value === "bigint") this.#integer(value);
    else if (Number.isSafeInteger(value) && !Object.is(value, -0)) this.#integer(value);
    else if (typeof value === "number") this.#float(value);
    else if (value instanceof Float) this.#float(value.value);
    else if (typeof value === "string") this.#text(value);
    else if (value instanceof Uint8Array) this.#binary(value);
    else if (value instanceof ArrayBuffer) this.#binary(new Uint8Array(value));
    else if (Array.isArray(value)) this.#array(value, depth);
    else if (value instanceof Map) this.#map([...value], depth);
    else if (isPlainObject(value)) this.#map(Object.entries(value), depth);
    else {
      const kinds = "null, booleans, numbers, text, Uint8Arrays, arrays, plain objects and Maps";
      throw new TypeError(`only ${kinds} can be sent, not ${value.constructor?.name}`);
    }
  }

  #array(items, depth) {
    this.#header(items.length, 0x90, 0xdc, depth);
    for (const item of items) this.#value(item, depth - 1);
  }

  #map(entries, depth) {
    const given = entries.filter(([, value]) => value !== undefined);
    this.#header(given.length, 0x80, 0xde, depth);
    for (const [key, value] of given) {
      if (typeof key !== "string") throw new TypeError("the keys of a map must be strings");
      this.#text(key);
      this.#value(value, depth - 1);
    }
  }

  #header(length, fixMarker, marker16, depth) {
    if (depth === 0) throw new RangeError("arrays and maps are nested too deep");
    if (length < 16) this.#byte(fixMarker | length);
    else if (length < 2 ** 16) this.#number(marker16, "setUint16", 2, length);
    else this.#number(marker16 + 1, "setUint32", 4, length);
  }

  #integer(value) {
    if (value >= 2 ** 64 || value < -(2 ** 63)) throw new RangeError("an integer must fit 64 bits");
    const number = Number(value);
    if (number >= 2 ** 32) this.#number(0xcf, "setBigUint64", 8, BigInt(value));
    else if (number >= 128) this.#unsigned(0xcc, number);
    else if (number >= -32) this.#byte(number & 0xff);
    else if (number >= -(2 ** 7)) this.#number(0xd0, "setInt8", 1, number);
    else if (number >= -(2 ** 15)) this.#number(0xd1, "setInt16", 2, number);
    else if (number >= -(2 ** 31)) this.#number(0xd2, "setInt32", 4, number);
    else this.#number(0xd3, "setBigInt64", 8, BigInt(value));
  }

  #float(value) {
    if (!Number.isFinite(value)) throw new RangeError(`a number must be finite, not ${value}`);
    this.#number(0xcb, "setFloat64", 8, value);
  }

  #text(text) {
    if (/\p{Cs}/u.test(text)) throw new RangeError("text must be valid Unicode");
    const bytes = toUtf8.encode(text);
    if (bytes.length < 32) this.#byte(0xa0 | bytes.length);
    else this.#unsigned(0xd9, bytes.length);
    this.#raw(bytes);
  }

  #binary(bytes) {
    this.#unsigned(0xc4, bytes.length);
    this.#raw(bytes);
  }

  /** The markers for 8, 16 and 32 bits are consecutive. */
  #unsigned(marker8, value) {
    if (value < 2 ** 8) this.#number(marker8, "setUint8", 1, value);
    else if (value < 2 ** 16) this.#number(marker8 + 1, "setUint16", 2, value);
    else this.#number(marker8 + 2, "setUint32", 4, value);
  }

  #number(marker, setter, size, value) {
    this.#byte(marker);
    const at = this.#reserve(size);
    this.#view[setter](at, value);
  }

  #byte(byte) {
    const at = this.#reserve(1);
    this.#bytes[at] = byte;
  }

  #raw(bytes) {
    const at = this.#reserve(bytes.length);
    this.#bytes.set(bytes, at);
  }

  /** This may replace `#bytes` and `#view`, so call it before reading either. */
  #reserve(size) {
    const at = this.#length;
    this.#length += size;
    if (this.#length > this.#bytes.length) {
      const grown = new Uint8Array(2 * this.#length);
      grown.set(this.#bytes);
      [this.#bytes, this.#view] = [grown, dataView(grown)];
    }
    return at;
  }
}

class Unpacker {
  #bytes;
  #view;
  #offset = 0;

  constructor(bytes) {
    this.#bytes = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    this.#view = dataView(bytes);
  }

  unpackAll() {
    const value = this.#value();
    if (this.#offset < this.#bytes.length) throw new RangeError("bytes follow the msgpack value");
    return value;
  }

  #value() {
    const view = this.#view;
    const marker = this.#unsigned(0);
    if (marker < 0x80) return marker;
    if (marker < 0x90) return this.#map(marker - 0x80);
    if (marker < 0xa0) return this.#array(marker - 0x90);
    if (marker < 0xc0) return fromUtf8.decode(this.#subarray(marker - 0xa0));
    if (marker >= 0xe0) return marker - 0x100;
    // prettier-ignore
    switch (marker) {
      case 0xc0: return null;
      case 0xc2: return false;
      case 0xc3: return true;
      case 0xc4: case 0xc5: case 0xc6: return this.#subarray(this.#unsigned(marker - 0xc4)).slice();
      case 0xc7: case 0xc8: case 0xc9: return this.#extension(this.#unsigned(marker - 0xc7));
      case 0xca: return view.getFloat32(this.#take(4));
      case 0xcb: return view.getFloat64(this.#take(8));
      case 0xcc: case 0xcd: case 0xce: return this.#unsigned(marker - 0xcc);
      case 0xcf: return toNumberIfSafe(view.getBigUint64(this.#take(8)));
      case 0xd0: return view.getInt8(this.#take(1));
      case 0xd1: return view.getInt16(this.#take(2));
      case 0xd2: return view.getInt32(this.#take(4));
      case 0xd3: return toNumberIfSafe(view.getBigInt64(this.#take(8)));
      case 0xd4: case 0xd5: case 0xd6: case 0xd7: case 0xd8:
        return this.#extension(1 << (marker - 0xd4));
      case 0xd9: case 0xda: case 0xdb:
        return fromUtf8.decode(this.#subarray(this.#unsigned(marker - 0xd9)));
      case 0xdc: case 0xdd: return this.#array(this.#unsigned(marker - 0xdb));
      case 0xde: case 0xdf: return this.#map(this.#unsigned(marker - 0xdd));
      default: throw new RangeError("0xc1 starts no msgpack value");
    }
  }

  #array(length) {
    const items = [];
    while (items.length < length) items.push(this.#value());
    return items;
  }

  #map(length) {
    const map = {};
    for (let left = length; left > 0; left--) {
      setOwn(map, String(this.#value()), this.#value());
    }
    return map;
  }

  /** Skips an extension value. The protocol has none, but a later server may add one. */
  #extension(length) {
    this.#take(1 + length);
    return null;
  }

  #unsigned(log2Bytes) {
    const at = this.#take(1 << log2Bytes);
    if (log2Bytes === 0) return this.#bytes[at];
    return log2Bytes === 1 ? this.#view.getUint16(at) : this.#view.getUint32(at);
  }

  #subarray(length) {
    return this.#bytes.subarray(this.#take(length), this.#offset);
  }

  /** Consumes `size` bytes, and returns the offset of the first. */
  #take(size) {
    if (size > this.#bytes.length - this.#offset) throw new RangeError("the msgpack is cut short");
    this.#offset += size;
    return this.#offset - size;
  }
}

const toNumberIfSafe = (big) => (Number.isSafeInteger(Number(big)) ? Number(big) : big);

export const pack = (value, depth) => new Packer().packAll(value, depth);

export const msgpack = Object.freeze({
  encode: (value) => pack(value, 64),
  decode: (data) =>
    new Unpacker(ArrayBuffer.isView(data) ? data : new Uint8Array(data)).unpackAll(),
});
