import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { inject } from "vitest";
import type { HdfsLocation } from "./java-hdfs.ts";

/**
 * The run's one real HDFS, with three DataNodes, started on first use. Other test files use it at the
 * same time: keep to a folder of your own, and start another cluster to stop nodes or enter safe mode.
 */
export async function sharedHdfs(): Promise<HdfsLocation> {
  const request = get({ host: "127.0.0.1", port: inject("sharedHdfsPort"), agent: false });
  const [response] = await once(request, "response");
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(body);
  return JSON.parse(body);
}
