import { expect, test } from "vitest";
import { bucketUrl, regionIn } from "../../../src/agent/s3/endpoints.ts";
import { settingsOf } from "./support.ts";

const read = (keys: Record<string, string>, bucket?: string) =>
  settingsOf(
    Object.fromEntries(Object.entries(keys).map(([key, value]) => [`fs.s3a.${key}`, value])),
    bucket,
  );

test("a bucket's own keys win, also over a newer spelling, and a longer bucket's are not its own", () => {
  const keys = {
    "endpoint.region": "eu-west-1",
    "encryption.algorithm": "SSE-KMS",
    "acl.default": "PublicRead",
    "bucket.lake.acl.default": "",
    "bucket.lake.server-side-encryption-algorithm": "aes256",
    "bucket.lake.eu.endpoint.region": "eu-west-3",
  };
  expect(read(keys)).toMatchObject({ region: "eu-west-1", warnings: [] });
  expect(read(keys).objectHeaders.create).toEqual({ "x-amz-server-side-encryption": "AES256" });
  expect(read(keys, "lake.eu").region).toBe("eu-west-3");
});

test("keys become the headers of a new object", () => {
  const { objectHeaders, headers } = read({
    "encryption.algorithm": "dsse-kms",
    "encryption.key": "arn:key",
    "encryption.context": "a=b, c = d",
    "acl.default": "BucketOwnerFullControl",
    "create.storage.class": "intelligent_tiering",
    "requester.pays.enabled": "TRUE",
    "user.agent.prefix": "ours",
  });
  expect({ ...objectHeaders.create, ...headers }).toEqual({
    "x-amz-server-side-encryption": "aws:kms:dsse",
    "x-amz-server-side-encryption-aws-kms-key-id": "arn:key",
    "x-amz-server-side-encryption-context": btoa('{"a":"b","c":"d"}'),
    "x-amz-acl": "bucket-owner-full-control",
    "x-amz-storage-class": "INTELLIGENT_TIERING",
    "x-amz-request-payer": "requester",
    "user-agent": "ours, howdah",
  });
});

test.each([
  [{ "encryption.algorithm": "CSE-KMS" }, /Write AES256/],
  [{ "encryption.key": "hunter22" }, /needs fs.s3a.encryption.algorithm/],
  [{ "encryption.algorithm": "SSE-C", "encryption.key": "hunter22" }, /32 bytes/],
  [{ "encryption.algoritm": "SSE-KMS" }, /does not ignore a security setting/],
  [{ "bucket.lake.accesspoint.arn": "arn" }, /fs.s3a.bucket.lake.accesspoint.arn/],
  [{ "delegation.token.binding": "x" }, /security setting/],
  [{ "security.credential.provider.path": "jceks://x" }, /security setting/],
  [{ "signing-algorithm": "S3SignerType" }, /security setting/],
  [{ "proxy.domain": "x" }, /security setting/],
  [{ "proxy.port": "3128" }, /but not fs.s3a.proxy.host/],
  [{ "aws.credentials.provider": "com.example.Own" }, /loads no Java class/],
  [{ "aws.credentials.provider": "AssumedRoleCredentialProvider" }, /needs fs.s3a.assumed.role.arn/],
  [{ "secret.key": "hunter22" }, /access key is missing/],
  [{ endpoint: "me:hunter22@127.0.0.1" }, /with no user/],
  [{ endpoint: "http://127.0.0.1", "connection.ssl.enabled": "true" }, /starts with http/],
  [{ "endpoint.region": "a/b" }, /Write a region/],
  [{ "multipart.size": "1M" }, /from 5M/],
])("refuses %o", (keys, message) => {
  expect(() => read(keys)).toThrow(message);
  expect(() => read(keys)).not.toThrow(/hunter22/);
});

test("names the keys that have no effect", () => {
  const harmless = {
    impl: "org.apache.hadoop.fs.s3a.S3AFileSystem",
    "ssl.channel.mode": "default_jsse",
    "proxy.domain": "",
  };
  expect(read(harmless).warnings).toEqual([]);
  const keys = {
    "threads.max": "9",
    "aws.credentials.provider": "ProfileCredentialsProvider",
    "assumed.role.arn": "a",
  };
  expect(read(keys).warnings).toEqual([
    "howdah does not act on fs.s3a.threads.max.",
    expect.stringContaining("fs.s3a.assumed.role.arn is not used"),
  ]);
});

test("a keystore that may hold the keys is not passed over", () => {
  expect(() => settingsOf({ "hadoop.security.credential.provider.path": "jceks://x" })).toThrow(
    /cannot read the keystores/,
  );
});

test.each([
  ["https://s3.example", "lake", false, "https://lake.s3.example/"],
  ["https://s3.example/base/", "lake", true, "https://s3.example/base/lake/"],
  ["https://s3.example", "lake.eu", false, "https://s3.example/lake.eu/"],
  ["http://127.0.0.1:9000", "lake", false, "http://127.0.0.1:9000/lake/"],
  ["http://minio:9000", "lake", false, "http://minio:9000/lake/"],
])("the address of a bucket at %s", (endpoint, bucket, usesPathStyle, url) => {
  expect(bucketUrl(new URL(endpoint), bucket, usesPathStyle).href).toBe(url);
});

test("a host name of Amazon's gives the region", () => {
  const hosts = ["s3.us-gov-west-1.amazonaws.com", "s3-eu-west-1.amazonaws.com", "s3.amazonaws.com"];
  expect(hosts.map((host) => regionIn(new URL(`https://${host}`)))).toEqual([
    "us-gov-west-1",
    "eu-west-1",
    undefined,
  ]);
});
