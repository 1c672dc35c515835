import { fileURLToPath } from "node:url";
import { create, toBinary } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../harness/seeded.ts";
import { generateProtobuf } from "../../scripts/generate-protobuf.ts";
import { compileProtos } from "../../scripts/proto-registry.ts";
import { MAX_ITEMS, Reader } from "../../src/formats/protobuf/reader.ts";
import { Writer } from "../../src/formats/protobuf/writer.ts";

const root = fileURLToPath(new URL("proto", import.meta.url));
generateProtobuf(root);
const { EveryType, Leaf } = await import(`${root}/every-type.gen.ts`);
const schema = compileProtos(root).getMessage("EveryType");

const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const text = fc.string({ unit: "grapheme", maxLength: 100, size: "max" });
const values = fc.record(
  {
    int32: fc.integer(),
    uint32: fc.integer(),
    sint32: fc.integer(),
    sfixed32: fc.integer(),
    int64: fc.maxSafeInteger(),
    sint64: fc.maxSafeInteger(),
    sfixed64: fc.maxSafeInteger(),
    bigUint64: long,
    bigSint64: long,
    bigFixed64: long,
    bool: optional(fc.boolean()),
    float: optional(fc.float({ noNaN: true })),
    double: optional(fc.double({ noNaN: true })),
    string: optional(text),
    bytes: optional(fc.nat(20_000).map((length) => Buffer.alloc(length % 7 ? length % 200 : length, length))),
    colour: optional(fc.constantFrom("RED", "BLUE")),
    leaves: fc.array(fc.record({ name: text }), { maxLength: 3 }),
    unpacked: fc.array(fc.integer()),
    packed: fc.array(fc.integer(), { maxLength: 40, size: "max" }),
  },
  { noNullPrototype: true },
);

function encodeWithLibrary(value) {
  const message = create(schema, {
    ...value,
    uint32: value.uint32 >>> 0,
    int64: BigInt(value.int64),
    sint64: BigInt(value.sint64),
    sfixed64: BigInt(value.sfixed64),
    bigUint64: String(BigInt.asUintN(64, value.bigUint64)),
    colour: { RED: 0, BLUE: 7 }[value.colour],
  });
  return Buffer.from(toBinary(schema, message));
}

test("generated codecs write the bytes that a conformant library writes, and read them back", () => {
  fc.assert(
    fc.property(values, (value) => {
      const bytes = encodeWithLibrary(value);
      expect(EveryType.encode(value).toString("hex")).toBe(bytes.toString("hex"));
      expect(EveryType.decode(bytes)).toEqual(value);
    }),
    seeded,
  );
});

test("damaged bytes decode or give ERR_MALFORMED, and nothing else", () => {
  fc.assert(
    fc.property(values, fc.nat(), fc.nat(255), fc.nat(), (value, at, byte, cut) => {
      const bytes = EveryType.encode(value);
      bytes[at % bytes.length] = byte;
      try {
        EveryType.decode(bytes.subarray(0, bytes.length - (cut % 3)));
      } catch (error) {
        expect(error.code).toBe("ERR_MALFORMED");
      }
    }),
    seeded,
  );
});

test("unknown fields are passed over, and a required one must be there", () => {
  const unknown = new Writer()
    .uint32(16)
    .int64(-1)
    .uint32(25)
    .double(1)
    .uint32(34)
    .string("?")
    .uint32(45)
    .float(1);
  expect(() => Leaf.decode(unknown.finish())).toThrow("required field Leaf.name");
  expect(Leaf.decode(unknown.uint32(10).string("a").finish())).toEqual({ name: "a" });
});

test("Java's largest long survives as a number", () => {
  const asNumber = new Reader(new Writer().int64(2n ** 63n - 1n).finish()).int64();
  expect(new Reader(new Writer().int64(asNumber).finish()).int64Big()).toBe(2n ** 63n - 1n);
});

test("short texts are written and read as Buffer does it, whatever came before", () => {
  // Few letters, so that texts often differ only in the middle. The last four make good and bad UTF-8.
  const bytes = fc.array(fc.constantFrom(0, 0x61, 0x62, 0x80, 0xa9, 0xc3, 0xe9), { maxLength: 4 });
  fc.assert(
    fc.property(fc.array(bytes, { minLength: 50 }), fc.nat(70), (middles, padding) => {
      for (const middle of [...middles, ...middles]) {
        const raw = Buffer.from([0x61, ...middle, ...Array(padding).fill(0x7a)]);
        expect(new Reader(new Writer().bytes(raw).finish()).string()).toBe(raw.toString());
        const text = raw.toString("latin1");
        expect(new Reader(new Writer().string(text).finish()).bytes().toString()).toBe(text);
      }
    }),
    { ...seeded, numRuns: 10 },
  );
});

test("the items of all repeated fields are counted as they are read", () => {
  const empty = { int32: 0, uint32: 0, sint32: 0, sfixed32: 0, int64: 0, sint64: 0, sfixed64: 0 };
  const base = {
    ...empty,
    bigUint64: 0n,
    bigSint64: 0n,
    bigFixed64: 0n,
    leaves: [],
    unpacked: [],
    packed: [],
  };
  const full = EveryType.encode({ ...base, leaves: Array(MAX_ITEMS).fill({ name: "" }) });
  expect(EveryType.decode(full).leaves).toHaveLength(MAX_ITEMS);
  const more = EveryType.encode({ ...base, packed: [1] });
  expect(() => EveryType.decode(Buffer.concat([full, more]))).toThrow(/over the limit of 1000000 items/);
});
