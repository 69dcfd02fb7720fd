// Protobuf, for the field types that the protocol uses. Numbers are exact below 2^53.

import type { Enum, Field, FieldType, Schema } from './field.js';
import { decodeUtf8, encodeUtf8 } from './utf8.js';

const VARINT = 0;
const FIXED64 = 1;
const SIZED = 2;
const FIXED32 = 5;

type Message = Record<string, unknown>;

const tables = new Map<Schema, Map<number, Field>>();

function fieldsOf(schema: Schema): Map<number, Field> {
  let fields = tables.get(schema);
  if (!fields) tables.set(schema, (fields = new Map(schema().map((field) => [field[0], field]))));
  return fields;
}

const isSized = (type: FieldType) => type === 'string' || typeof type === 'function';

/** A value that is newer than this client reads as the enum's zero. */
function nameOf(type: Enum, value: number): string | undefined {
  const names = Object.keys(type);
  return names.find((name) => type[name] === value) ?? names[0];
}

function zeroOf(type: FieldType): unknown {
  if (typeof type === 'object') return nameOf(type, 0);
  return type === 'string' ? '' : type === 'bool' ? false : 0;
}

/** Writes fields in tag order. Throws a RangeError that names a field whose value does not fit. */
export function encode(schema: Schema, message: object): Uint8Array {
  return Uint8Array.from(encodeMessage(schema, message as Message));
}

function encodeMessage(schema: Schema, message: Message): number[] {
  const out: number[] = [];
  const sized = (tag: number, bytes: number[]) => {
    out.push(...varint(tag * 8 + SIZED), ...varint(bytes.length));
    for (const byte of bytes) out.push(byte);
  };
  for (const [tag, name, type, label] of fieldsOf(schema).values()) {
    const value = message[name];
    if (value === undefined || (label === 'plain' && value === zeroOf(type))) continue;
    const values = label === 'repeated' ? (value as unknown[]) : [value];
    const parts = values.map((one) => encodeValue(name, type, one));
    if (isSized(type)) parts.forEach((part) => sized(tag, part));
    else if (label !== 'repeated') out.push(...varint(tag * 8 + VARINT), ...parts.flat());
    else if (parts.length > 0) sized(tag, parts.flat());
  }
  return out;
}

function encodeValue(name: string, type: FieldType, value: unknown): number[] {
  if (typeof type === 'function') {
    if (typeof value === 'object' && value) return encodeMessage(type, value as Message);
  } else if (type === 'string') {
    if (typeof value === 'string') return encodeUtf8(value);
  } else if (type === 'bool') {
    if (typeof value === 'boolean') return [Number(value)];
  } else {
    const number = typeof type === 'object' ? type[String(value)] : value;
    const limit = type === 'uint64' ? 2 ** 53 : 2 ** 32;
    if (typeof number === 'number' && Number.isInteger(number) && number >= 0 && number < limit) {
      return varint(number);
    }
  }
  throw new RangeError(`${name} cannot be ${String(value)}`);
}

// Arithmetic, since JavaScript's shifts stop at 32 bits.
function varint(value: number): number[] {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push((value % 128) + 128);
  return [...bytes, value];
}

/** Skips unknown fields. Throws if the bytes are not a message. */
export function decode(schema: Schema, bytes: Uint8Array): unknown {
  const fields = fieldsOf(schema);
  const message: Message = {};
  for (const [, name, type, label] of fields.values()) {
    if (label !== 'optional') message[name] = label === 'plain' ? zeroOf(type) : [];
  }
  for (const reader = new Reader(bytes); !reader.done;) {
    const key = reader.varint();
    const field = fields.get(key >>> 3);
    if (!field) {
      reader.skip(key & 7);
      continue;
    }
    const [, name, type, label] = field;
    if (label === 'repeated' && !isSized(type) && (key & 7) === SIZED) {
      const packed = new Reader(reader.sized());
      while (!packed.done) (message[name] as unknown[]).push(decodeValue(type, packed));
    } else if ((key & 7) !== (isSized(type) ? SIZED : VARINT)) {
      throw new RangeError(`${name} has the wrong wire type`);
    } else if (label === 'repeated') {
      (message[name] as unknown[]).push(decodeValue(type, reader));
    } else {
      message[name] = decodeValue(type, reader);
    }
  }
  return message;
}

function decodeValue(type: FieldType, reader: Reader): unknown {
  if (typeof type === 'function') return decode(type, reader.sized());
  if (type === 'string') return decodeUtf8(reader.sized());
  const value = reader.varint();
  return typeof type === 'object' ? nameOf(type, value) : type === 'bool' ? value !== 0 : value;
}

class Reader {
  private at = 0;

  constructor(private readonly bytes: Uint8Array) {}

  get done(): boolean {
    return this.at >= this.bytes.length;
  }

  varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      if (byte === undefined) throw new RangeError('the message is cut short');
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  sized(length = this.varint()): Uint8Array {
    if (!(this.at + length <= this.bytes.length)) throw new RangeError('the message is cut short');
    return this.bytes.subarray(this.at, (this.at += length));
  }

  skip(wireType: number): void {
    if (wireType === VARINT) this.varint();
    else if (wireType === SIZED) this.sized();
    else if (wireType === FIXED64) this.sized(8);
    else if (wireType === FIXED32) this.sized(4);
    else throw new RangeError(`wire type ${wireType} is unknown`);
  }
}
