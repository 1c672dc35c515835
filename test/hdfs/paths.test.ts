import { expect, test } from "vitest";
import { authorityOf, splitUri } from "../../src/hdfs/paths.ts";

test.each([
  ["/logs/a%20b?#", "", undefined, undefined],
  ["//logs/a", "", undefined, undefined],
  ["a:b/c", "", undefined, undefined],
  ["hdfs:/logs", "hdfs:", "hdfs", undefined],
  ["file:///logs", "file://", "file", ""],
  ["HDFS://me@nn:9000/logs?x", "HDFS://me@nn:9000", "HDFS", "me@nn:9000"],
  ["//nn:9000/logs", "//nn:9000", undefined, "nn:9000"],
])("%s is split as Hadoop splits it", (text, prefix, scheme, authority) => {
  expect(splitUri(text)).toEqual({ prefix, scheme, authority, path: text.slice(prefix.length) });
});

test.each([
  ["nn:9000", "nn:9000"],
  ["//nn/logs", "nn"],
  [" hdfs://me:secret@nn:/logs ", "nn"],
  ["hdfs://nn:9000?x", "nn:9000"],
  ["hdfs:/logs", ""],
  ["/logs", ""],
])("the address %s names the NameNode %j", (address, authority) => {
  expect(authorityOf(address)).toBe(authority);
});
