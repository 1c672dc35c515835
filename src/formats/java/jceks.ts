/** Reads the secret keys of a JCEKS store, in which Hadoop keeps credentials. */
import { createDecipheriv, createHash } from "node:crypto";
import { HowdahError } from "../../base/errors.ts";

const MAGIC = 0xcececece;
const SECRET_KEY = 3;
const DIGEST_BYTES = 20;
/** The JDK's own limit. */
const MAX_ITERATIONS = 5_000_000;

/** Each secret by its alias, which is in lower case. */
export function readSecrets(store: Buffer, password: string): Map<string, Buffer> {
  if (store.length < 12 + DIGEST_BYTES || store.readUInt32BE(0) !== MAGIC)
    throw unreadable("is not in JCEKS format");
  const digest = createHash("sha1")
    .update(Buffer.from(password, "utf16le").swap16())
    .update("Mighty Aphrodite")
    .update(store.subarray(0, -DIGEST_BYTES));
  if (!digest.digest().equals(store.subarray(-DIGEST_BYTES)))
    throw unreadable("has another password, or is damaged");
  try {
    return secretsIn(store, password);
  } catch (error) {
    throw error instanceof HowdahError ? error : unreadable("holds an entry that is not a sealed credential");
  }
}

function secretsIn(store: Buffer, password: string): Map<string, Buffer> {
  const input = new JavaStream(store.subarray(12));
  const secrets = new Map<string, Buffer>();
  for (let left = store.readUInt32BE(8); left > 0; left--) {
    if (input.bytes(4).readUInt32BE() !== SECRET_KEY) throw unreadable("holds more than credentials");
    const alias = input.text();
    input.bytes(8);
    const { encodedParams, encryptedContent } = input.object();
    const key = new JavaStream(
      unseal(encryptedContent as Buffer, encodedParams as Buffer, password),
    ).object();
    secrets.set(alias, Buffer.from(key.key as Buffer));
  }
  return secrets;
}

/** Sun's PBEWithMD5AndTripleDES. `parameters` is DER: a salt of 8 bytes, and the number of iterations. */
function unseal(sealed: Buffer, parameters: Buffer, password: string): Buffer {
  const iterations = parameters.readUIntBE(14, parameters.readUInt8(13));
  if (iterations > MAX_ITERATIONS) throw unreadable("asks for too many iterations");
  const halves = [parameters.subarray(4, 8), parameters.subarray(8, 12)].map((salt) => {
    let hash = salt;
    for (let round = 0; round < iterations; round++)
      hash = createHash("md5").update(hash).update(password).digest();
    return hash;
  });
  const material = Buffer.concat(halves);
  const decipher = createDecipheriv("des-ede3-cbc", material.subarray(0, 24), material.subarray(24));
  return Buffer.concat([decipher.update(sealed), decipher.final()]);
}

interface JavaClass {
  fields: string[];
}

const TAG = { null: 0x70, reference: 0x71, class: 0x72, object: 0x73, string: 0x74, array: 0x75 };
const FIRST_HANDLE = 0x7e0000;

/** As much of Java's serialization as a sealed key needs: objects whose fields are strings and byte arrays. */
class JavaStream {
  #rest: Buffer;
  #handles: unknown[] = [];

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  bytes(length: number): Buffer {
    if (length > this.#rest.length) throw unreadable("ends early");
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  text(): string {
    return this.bytes(this.bytes(2).readUInt16BE()).toString();
  }

  /** Reads a whole stream, from its header on. */
  object(): Record<string, unknown> {
    this.bytes(4);
    this.#handles = [];
    return this.#value() as Record<string, unknown>;
  }

  #value(): unknown {
    switch (this.bytes(1)[0]) {
      case TAG.null:
        return undefined;
      case TAG.reference:
        return this.#handles[this.bytes(4).readUInt32BE() - FIRST_HANDLE];
      case TAG.string:
        return this.#remember(this.text());
      case TAG.array:
        this.#value();
        return this.#remember(this.bytes(this.bytes(4).readUInt32BE()));
      case TAG.class:
        return this.#class();
      case TAG.object: {
        const { fields } = this.#value() as JavaClass;
        const object = this.#remember({});
        return Object.assign(object, Object.fromEntries(fields.map((name) => [name, this.#value()])));
      }
      default:
        throw unreadable("holds more than credentials");
    }
  }

  #class(): JavaClass {
    this.text();
    // Its version and its flags.
    this.bytes(9);
    const described = this.#remember<JavaClass>({ fields: [] });
    for (let left = this.bytes(2).readUInt16BE(); left > 0; left--) {
      this.bytes(1);
      described.fields.push(this.text());
      this.#value();
    }
    this.bytes(1);
    described.fields.unshift(...((this.#value() as JavaClass | undefined)?.fields ?? []));
    return described;
  }

  #remember<T>(value: T): T {
    this.#handles.push(value);
    return value;
  }
}

function unreadable(problem: string): HowdahError {
  return new HowdahError("ERR_KEY_STORE", `The credential store ${problem}.`);
}
