import { beforeAll, describe, expect, test } from "vitest";
import { type S3Server, s3aKeys, startS3 } from "../../../harness/peers/s3.ts";
import { PASSING_S3_FAULTS, startS3Proxy } from "../../../harness/s3-proxy.ts";
import { seededBytes } from "../../../harness/seeded.ts";
import { openClient } from "../../agent/s3/support.ts";

const quick = {
  "fs.s3a.multipart.size": "5M",
  "fs.s3a.retry.interval": "5ms",
  "fs.s3a.retry.throttle.interval": "5ms",
};
const small = Buffer.from("one line\n");
const large = seededBytes(5 * 2 ** 20 + 1000);

describe.each(["seaweedfs", "minio"] as const)("%s", (kind) => {
  let s3: S3Server;
  beforeAll(async () => {
    s3 = await startS3(kind);
    return s3.stop;
  });
  const open = (keys = {}, port = s3.port) => openClient({ ...s3aKeys(port), ...quick, ...keys });

  test("signs, stores, lists and removes keys with any characters", async () => {
    const client = await open();
    const keys = ["a b+c", "dt=2026-01-01/x", "é☃", "100%25 &<'\"!(*)", "q?x#y", "a~b"].map(
      (name) => `names/${name}`,
    );
    for (const key of keys) await client.create(key, [Buffer.from(key)]);
    expect((await client.list("names/")).map(({ key }) => key).sort()).toEqual(keys.toSorted());
    for (const key of keys) {
      expect(String(await s3.read(key))).toBe(key);
      expect(String(await client.read(key))).toBe(key);
      expect(await client.list(key)).toMatchObject([{ key, size: Buffer.byteLength(key) }]);
      await client.remove(key);
      await client.remove(key);
    }
    expect(await s3.list("names/")).toEqual([]);
    await expect(client.read(keys[0])).rejects.toMatchObject({ code: "ENOENT" });
  });

  test.each([small, large])("of racing writers one wins, and no upload stays open (%#)", async (bytes) => {
    const client = await open();
    const key = `race/${bytes.length}`;
    const contents = [1, 2, 3].map((mark) => Buffer.concat([bytes, Buffer.of(mark)]));
    const results = await Promise.allSettled(contents.map((content) => client.create(key, [content])));
    expect(results.map((result) => result.reason?.code ?? "won").sort()).toEqual(["EEXIST", "EEXIST", "won"]);
    expect((await s3.read(key)).equals(contents[results.findIndex(({ reason }) => !reason)])).toBe(true);
    expect(await s3.uploads(key)).toEqual([]);
  });

  test("replaces a marker, which is empty", async () => {
    const client = await open();
    await client.overwrite("marker/_SUCCESS", Buffer.alloc(0));
    await client.overwrite("marker/_SUCCESS", Buffer.alloc(0));
    expect(await client.list("marker/")).toMatchObject([{ key: "marker/_SUCCESS", size: 0 }]);
  });

  test("aborts the uploads of one key, and not those of a longer one", async () => {
    const client = await open();
    for (const key of ["left/a", "left/a", "left/ab"])
      await s3.request("POST", key, { query: { uploads: "" } });
    await client.abortUploads("left/a");
    expect(await s3.uploads("left/ab")).toEqual(["left/ab"]);
    expect(await s3.uploads("left/a")).not.toContain("left/a");
  });

  test.each(PASSING_S3_FAULTS)("rides out %s on the first try of every request", async (fault) => {
    await using proxy = await startS3Proxy(s3.port);
    const seen = new Set<string>();
    proxy.delayMs = 20;
    proxy.faultFor = ({ method, url }) => (seen.size < seen.add(method + url).size ? fault : undefined);
    const client = await open({}, proxy.port);
    for (const bytes of [small, large]) {
      const key = `${fault}/${bytes.length}`;
      await client.create(key, [bytes]).catch((error) => expect(error.code).toBe("EEXIST"));
      expect((await client.read(key)).equals(bytes)).toBe(true);
      expect(await s3.uploads(key)).toEqual([]);
    }
  });

  test("names wrong credentials and a missing bucket", async () => {
    const wrong = await open({ "fs.s3a.secret.key": "not-the-secret" });
    await expect(wrong.create("x", [small])).rejects.toThrow(
      /with the credentials in fs.s3a.access.key.*403/,
    );
    const elsewhere = await openClient(s3aKeys(s3.port), {}, "no-such-bucket");
    await expect(elsewhere.list("")).rejects.toThrow(/NoSuchBucket.*Create the bucket/);
  });

  test("has the server encrypt both kinds of upload", async () => {
    const sse = kind === "minio" ? ["SSE-KMS", "test-key"] : ["SSE-C", seededBytes(32).toString("base64")];
    const client = await open({ "fs.s3a.encryption.algorithm": sse[0], "fs.s3a.encryption.key": sse[1] });
    for (const bytes of [small, large]) {
      const key = `encrypted/${bytes.length}`;
      await client.create(key, [bytes]);
      expect((await client.read(key)).equals(bytes)).toBe(true);
      const plain = s3.request("GET", key).then(({ headers }) => headers.get("x-amz-server-side-encryption"));
      if (kind === "minio") expect(await plain).toBe("aws:kms");
      else await expect(plain).rejects.toThrow(/ 400 /);
    }
  });
});
