import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { S3_CREDENTIALS, startS3 } from "../../../harness/peers/s3.ts";
import { howdah } from "../../../harness/process.ts";
import { configFile, flow, spoolFile } from "../../agent/support.ts";
import { tempDir } from "../../support/temp.ts";

test("the command stores, marks and replays in S3, with its keys in the profile file", async () => {
  await using s3 = await startS3();
  const [home, spoolDir] = [tempDir(), tempDir()];
  mkdirSync(join(home, ".aws"));
  const { accessKeyId, secretAccessKey } = S3_CREDENTIALS;
  writeFileSync(
    join(home, ".aws", "credentials"),
    `[default]\naws_access_key_id=${accessKeyId}\naws_secret_access_key=${secretAccessKey}`,
  );
  spoolFile(spoolDir, "log", "1767225600000 good\nno time\n");
  const source = {
    type: "spooldir",
    spoolDir,
    interceptors: "i",
    "interceptors.i.type": "regex_extractor",
    "interceptors.i.regex": "^([0-9]+)",
    "interceptors.i.serializers": "t",
    "interceptors.i.serializers.t.name": "timestamp",
  };
  const sink = {
    type: "hdfs",
    "hdfs.path": "s3a://lake/logs/%Y%m%d",
    "hdfs.timeZone": "UTC",
    "hdfs.fileType": "CompressedStream",
    "hdfs.codeC": "gzip",
    "hdfs.successFile": "_SUCCESS",
    "fs.s3a.endpoint": `http://127.0.0.1:${s3.port}`,
    "fs.s3a.threads.max": 9,
  };
  async function run(args: string[], more = {}) {
    const file = configFile(flow({ source, channel: { type: "file" }, sink: { ...sink, ...more } }));
    const env = { HOME: home, AWS_EC2_METADATA_DISABLED: "true" };
    const { code, stdout, stderr } = await howdah([...args, "-n", "a", "-f", file], { env });
    expect(code, stderr).toBe(0);
    expect(stdout + stderr).not.toContain(secretAccessKey);
    return stdout + stderr;
  }
  const stored = async () => {
    const keys = (await s3.list()).filter((key) => key.endsWith(".gz"));
    return (await Promise.all(keys.map(async (key) => String(gunzipSync(await s3.read(key)))))).sort();
  };

  expect(await run(["agent", "--drain"])).toContain("howdah does not act on fs.s3a.threads.max");
  expect(await s3.list("logs/2026")).toContain("logs/20260101/_SUCCESS");
  expect(await stored()).toEqual(["1767225600000 good\n"]);
  expect(await run(["aside", "list"])).toContain("ERR_NO_TIMESTAMP");

  const fixed = { "hdfs.useLocalTimeStamp": true };
  await run(["aside", "replay"], fixed);
  await run(["agent", "--drain"], fixed);
  expect(await stored()).toEqual(["1767225600000 good\n", "no time\n"]);
  expect([await s3.list("logs/_"), await s3.uploads()]).toEqual([[], []]);
});
