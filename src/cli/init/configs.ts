import { basename, dirname, join } from "node:path";
import type { Setup } from "./setup.ts";

/** Keeps a value from being read as an escape, a comment or a reference. */
function literal(value: string): string {
  return value.replace(/[\\#]/g, "\\$&").replaceAll("${", () => "$${");
}

/** `taildir` takes wildcards in folders, but a regular expression for the file's name. */
function groupPath(glob: string): string {
  const name = basename(glob)
    .replace(/[\\^[\]]/g, "\\$&")
    .replace(/[.$|+(){} ]/g, "[$&]")
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*");
  return join(dirname(glob), name);
}

function fileChannel(agent: string, stateDir: string): string {
  return `# The events that wait while the next step is down. When it is full, the step before waits, and nothing is lost.
${agent}.channels.disk.type = file
${agent}.channels.disk.dataDirs = ${literal(join(stateDir, agent, "channel"))}
${agent}.channels.disk.capacity = 10000000`;
}

export function edgeConfig({ logs, stateDir, collector }: Setup): string {
  const groups = logs.map((glob, index) => ({ name: `g${index + 1}`, path: literal(groupPath(glob)) }));
  return `# Runs on each host that has logs: follows them, and sends their lines to the collector.

edge.sources = logs
edge.channels = disk
edge.sinks = forward

edge.sources.logs.type = taildir
edge.sources.logs.channels = disk
# A file's name is a regular expression. Rotated files are followed without being matched.
edge.sources.logs.filegroups = ${groups.map(({ name }) => name).join(" ")}
${groups.map(({ name, path }) => `edge.sources.logs.filegroups.${name} = ${path}`).join("\n")}
edge.sources.logs.positionFile = ${literal(join(stateDir, "edge", "positions.json"))}
edge.sources.logs.batchSize = 1000
# A line goes to the hour in which it was read. For the hour in which it was logged, set the header
# timestamp with a regex_extractor or a json_extractor that comes before these.
edge.sources.logs.interceptors = time host
edge.sources.logs.interceptors.time.type = timestamp
edge.sources.logs.interceptors.time.preserveExisting = true
edge.sources.logs.interceptors.host.type = host
edge.sources.logs.interceptors.host.useIP = false

${fileChannel("edge", stateDir)}

edge.sinks.forward.type = avro
edge.sinks.forward.channel = disk
edge.sinks.forward.hostname = ${collector.host}
edge.sinks.forward.port = ${collector.port}
edge.sinks.forward.batch-size = 1000
`;
}

/** A collector that only this machine sends to is not opened to the network. */
function bindFor(host: string): string {
  if (/^(localhost|127\.[\d.]+|::1)$/i.test(host)) return host;
  return host.includes(":") ? "::" : "0.0.0.0";
}

export function collectorConfig({ stateDir, collector, hdfs }: Setup): string {
  return `# Takes events from the edge agents, and writes them to a folder for each hour.

collector.sources = receive
collector.channels = disk
collector.sinks = store

# Anyone who can reach this port can send events. On a shared network, set ipFilter or ssl.
collector.sources.receive.type = avro
collector.sources.receive.channels = disk
collector.sources.receive.bind = ${bindFor(collector.host)}
collector.sources.receive.port = ${collector.port}

${fileChannel("collector", stateDir)}

collector.sinks.store.type = hdfs
collector.sinks.store.channel = disk
collector.sinks.store.hdfs.path = ${literal(hdfs.replace(/\/$/, "").replaceAll("%", "%%"))}/dt=%Y-%m-%d/hr=%H
collector.sinks.store.hdfs.timeZone = UTC
collector.sinks.store.hdfs.filePrefix = %{host}
collector.sinks.store.hdfs.fileType = CompressedStream
collector.sinks.store.hdfs.codeC = gzip
collector.sinks.store.hdfs.batchSize = 1000
# A file is hidden until it rolls: after 15 minutes, or at 1 GiB of lines, which is about a block of gzip.
collector.sinks.store.hdfs.rollInterval = 900
collector.sinks.store.hdfs.rollSize = 1073741824
collector.sinks.store.hdfs.rollCount = 0
`;
}
