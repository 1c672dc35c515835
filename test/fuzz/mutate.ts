const MAX_INPUT_BYTES = 128 * 1024;

/** Gives whole numbers below a bound, the same for the same seed. */
export type Random = (below: number) => number;

export function randomFrom(seed: Buffer): Random {
  let state = seed.readUInt32BE() || 1;
  return (below) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * below);
  };
}

export const pick = <T>(random: Random, choices: readonly T[]): T => choices[random(choices.length)];

/** The edges of integers: big-endian, as varints, and as Hadoop's variable-length ones. */
const EDGES = `00 01 7f 80 ff 0000 ffff 00000000 7fffffff 80000000 ffffffff 0fffffff 00100000 7fffffffffffffff
  feff7f feffffff0f ffffffff07 ffffffff0f ffffffffffffffffff01 feffffffffffffffff01 8c7fffffff 887fffffffffffffff`
  .split(/\s+/)
  .map((hex) => Buffer.from(hex, "hex"));
const NUMBERS = [
  "0",
  "-1",
  "1.5",
  "1e999",
  "65536",
  "2147483648",
  "9007199254740993",
  "9".repeat(30),
  "null",
  '""',
  "[]",
  "{}",
];
const WORDS = [
  ..."\0\r\n\t \"'\\%$#*+?|^,:;=<>()[]{}/é😀\ufeff",
  "\r\n",
  "${",
  "\\u",
  "\\ud800",
  "..",
  "__proto__",
  "constructor",
  "null",
].map((word) => Buffer.from(word));

type Mutation = (bytes: Buffer, random: Random, corpus: readonly Buffer[]) => Buffer;

const splice = (bytes: Buffer, at: number, removed: number, added: Buffer) =>
  Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);

function rangeOf(bytes: Buffer, random: Random): [at: number, piece: Buffer] {
  const at = random(bytes.length);
  return [at, bytes.subarray(at, at + 1 + random(2 ** random(8)))];
}

function editByte(change: (byte: number, random: Random) => number): Mutation {
  return (bytes, random) => {
    const at = random(bytes.length);
    return splice(bytes, at, 1, Buffer.of(change(bytes[at] ?? 0, random)));
  };
}

function editMatch(
  pattern: RegExp,
  replace: (random: Random, matches: RegExpExecArray[]) => string,
): Mutation {
  return (bytes, random) => {
    const matches = [...bytes.toString("latin1", 0, 8192).matchAll(pattern)];
    const match = pick(random, matches);
    return match
      ? splice(bytes, match.index, match[0].length, Buffer.from(replace(random, matches), "latin1"))
      : bytes;
  };
}

const MUTATIONS: Mutation[] = [
  editByte((byte, random) => byte ^ (1 << random(8))),
  editByte((byte, random) => byte + random(9) - 4),
  editByte((_, random) => random(256)),
  editMatch(/\d+|"[^"\n]*"/g, (random) => pick(random, NUMBERS)),
  editMatch(/\w+/g, (random, matches) => pick(random, matches)[0]),
  (bytes, random) => bytes.subarray(0, random(bytes.length)),
  (bytes, random) => splice(bytes, random(bytes.length + 1), random(2), pick(random, WORDS)),
  function edge(bytes, random) {
    const value = pick(random, EDGES);
    return splice(bytes, random(bytes.length), pick(random, [1, value.length]), value);
  },
  function remove(bytes, random) {
    const [at, piece] = rangeOf(bytes, random);
    return splice(bytes, at, piece.length, Buffer.alloc(0));
  },
  function crossOver(bytes, random, corpus) {
    const [, piece] = rangeOf(pick(random, corpus), random);
    return splice(bytes, random(bytes.length + 1), random(2) * piece.length, piece);
  },
  // Long runs show deep recursion, and time that grows faster than the input.
  function repeat(bytes, random) {
    const [at, piece] = rangeOf(bytes, random);
    const length = random(20) === 0 ? MAX_INPUT_BYTES - bytes.length : piece.length * (1 + random(4));
    return piece.length === 0
      ? bytes
      : splice(bytes, at, 0, Buffer.alloc(Math.max(0, length - (length % piece.length)), piece));
  },
];

/** One of the corpus, with a few changes. */
export function mutate(corpus: readonly Buffer[], random: Random): Buffer {
  let bytes = pick(random, corpus);
  for (let left = 1 + random(2 ** random(3)); left > 0; left--)
    bytes = pick(random, MUTATIONS)(bytes, random, corpus);
  return Buffer.from(bytes.subarray(0, MAX_INPUT_BYTES));
}
