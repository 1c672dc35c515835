/** The headers that give a new object its encryption, access list and storage class. */
import { createHash } from "node:crypto";
import { HowdahError } from "../../base/errors.ts";
import { invalidSetting } from "../../hdfs/conf/configuration.ts";
import type { BucketKeys, S3aKey } from "./keys.ts";

export type HeaderValues = Readonly<Record<string, string>>;

export interface ObjectHeaders {
  /** For the request that makes an object, or starts its upload. */
  readonly create: HeaderValues;
  /** For every request that touches its bytes: S3 does not keep a customer's key. */
  readonly access: HeaderValues;
}

const SSE = "x-amz-server-side-encryption";
const ALGORITHMS = ["AES256", "SSE-S3", "SSE-KMS", "DSSE-KMS", "SSE-C"] as const;
const ACLS = [
  "private",
  "public-read",
  "public-read-write",
  "authenticated-read",
  "aws-exec-read",
  "bucket-owner-read",
  "bucket-owner-full-control",
];
const STORAGE_CLASSES = [
  "STANDARD",
  "REDUCED_REDUNDANCY",
  "STANDARD_IA",
  "ONEZONE_IA",
  "INTELLIGENT_TIERING",
  "GLACIER_IR",
  "GLACIER",
  "DEEP_ARCHIVE",
];

export function objectHeadersOf(keys: BucketKeys): ObjectHeaders {
  const { create, access } = encryptionOf(keys);
  const acl = spelledAs(ACLS, keys, "acl.default");
  const storageClass = spelledAs(STORAGE_CLASSES, keys, "create.storage.class");
  return {
    access,
    create: {
      ...access,
      ...create,
      ...(acl && { "x-amz-acl": acl }),
      ...(storageClass && { "x-amz-storage-class": storageClass }),
    },
  };
}

/** Hadoop writes `BucketOwnerFullControl` where S3 has `bucket-owner-full-control`. */
function spelledAs(choices: string[], keys: BucketKeys, key: S3aKey): string | undefined {
  const letters = (text: string): string => text.replace(/[-_]/g, "").toLowerCase();
  const value = keys.get(key);
  const choice = value && choices.find((each) => letters(each) === letters(value));
  if (value && !choice) throw invalidSetting(keys.nameOf(key), value, `Write one of ${choices.join(", ")}`);
  return choice;
}

function encryptionOf(keys: BucketKeys): ObjectHeaders {
  const algorithmName = keys.nameOf("encryption.algorithm", "server-side-encryption-algorithm");
  const keyName = keys.nameOf("encryption.key", "server-side-encryption.key");
  const algorithm = keys.conf.choice(algorithmName, ALGORITHMS);
  const key = keys.conf.get(keyName);
  const context = contextOf(keys);
  if (algorithm === "SSE-KMS" || algorithm === "DSSE-KMS") {
    const create = {
      [SSE]: algorithm === "SSE-KMS" ? "aws:kms" : "aws:kms:dsse",
      ...(key && { [`${SSE}-aws-kms-key-id`]: key }),
      ...(context && { [`${SSE}-context`]: context }),
    };
    return { create, access: {} };
  }
  const useless = (name: string, algorithms: string): HowdahError =>
    new HowdahError("ERR_CONFIG", `${name} is set, but needs ${algorithmName} to be ${algorithms}.`);
  if (context) throw useless(keys.nameOf("encryption.context"), "SSE-KMS or DSSE-KMS");
  if (algorithm === "SSE-C") return { create: {}, access: customerKeyHeaders(keyName, key) };
  if (key) throw useless(keyName, "SSE-KMS, DSSE-KMS or SSE-C");
  return { create: algorithm ? { [SSE]: "AES256" } : {}, access: {} };
}

function customerKeyHeaders(name: string, key = ""): HeaderValues {
  const bytes = Buffer.from(key, "base64");
  if (bytes.length !== 32) throw new HowdahError("ERR_CONFIG", `SSE-C needs ${name}: 32 bytes, in base64.`);
  return {
    [`${SSE}-customer-algorithm`]: "AES256",
    [`${SSE}-customer-key`]: bytes.toString("base64"),
    [`${SSE}-customer-key-md5`]: createHash("md5").update(bytes).digest("base64"),
  };
}

function contextOf(keys: BucketKeys): string | undefined {
  const name = keys.nameOf("encryption.context");
  const pairs = keys.conf.list(name).map((pair) => {
    const match = /^([^=]+?)\s*=\s*(.+)$/.exec(pair);
    if (!match) throw invalidSetting(name, pair, "Write pairs such as project=logs, with commas between");
    return match.slice(1);
  });
  return pairs[0] && Buffer.from(JSON.stringify(Object.fromEntries(pairs))).toString("base64");
}
