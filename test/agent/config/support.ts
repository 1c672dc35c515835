import { checkConfig } from "../../../src/agent/index.ts";
import { avroSink, configFile, flow } from "../support.ts";

export const hdfsSink = {
  type: "hdfs",
  "hdfs.path": "hdfs://127.0.0.1/logs",
  "hdfs.rollCount": 0,
  "hdfs.rollSize": 0,
};
export const taildir = { type: "taildir", filegroups: "g", "filegroups.g": "/logs/app" };

/** A flow that has no problem, but for the parts that are given. */
export const flowWith = (parts = {}) =>
  flow({ source: taildir, sink: avroSink(4141), channel: { type: "file", dataDirs: "/data" }, ...parts });

export const intercepted = (keys) => ({
  source: {
    ...taildir,
    interceptors: "i",
    ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`interceptors.i.${key}`, value])),
  },
});

/** Takes a config's text, or the parts for `flowWith`. */
export async function problemsOf(config, options = {}) {
  const file = configFile(typeof config === "string" ? config : flowWith(config));
  const { problems } = await checkConfig({ file, ...options });
  return problems.map(({ severity, message }) => `${severity}: ${message}`);
}
