import { expect, test } from "vitest";
import { fakeS3 } from "../../support/fake-s3.ts";
import { tempDir } from "../../support/temp.ts";
import { startSink, text } from "./support.ts";

test("events wait in the channel until a misspelt bucket is corrected", async () => {
  const s3 = await fakeS3();
  const hadoopConf = s3.keys;
  const keys = (bucket: string) => ({ "hdfs.path": `s3a://${bucket}/logs`, "hdfs.stagingDir": tempDir() });
  const first = await startSink(keys("missing"), { hadoopConf });
  await first.put(3);
  await expect(first.deliver(3)).rejects.toThrow(/NoSuchBucket.*correct its name/);
  await first.close();

  const second = await startSink(keys("lake"), { hadoopConf, disk: first.disk });
  await second.deliver(3);
  await second.close();
  expect([...s3.objects.values()].map(String)).toEqual([text(3)]);
});
