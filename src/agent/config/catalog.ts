import type { Catalog } from "../contracts/catalog.ts";
import type { ChannelContext } from "../contracts/channel.ts";
import type { CursorChannel } from "../contracts/cursors.ts";
import type { Sink, SinkContext } from "../contracts/sink.ts";
import type { Source, SourceContext } from "../contracts/source.ts";

export const sourceTypes: Catalog<SourceContext, Source> = {
  kind: "source",
  fromModule: async (path) => (await import("../modules/modules.ts")).sourceFrom(path),
  types: [
    {
      alias: "avro",
      javaClass: "org.apache.flume.source.AvroSource",
      load: () => import("../sources/avro.ts"),
    },
    {
      alias: "thrift",
      javaClass: "org.apache.flume.source.ThriftSource",
      load: () => import("../sources/thrift.ts"),
    },
    {
      alias: "spooldir",
      javaClass: "org.apache.flume.source.SpoolDirectorySource",
      load: () => import("../sources/spooldir.ts"),
    },
    {
      alias: "taildir",
      javaClass: "org.apache.flume.source.taildir.TaildirSource",
      load: () => import("../sources/taildir.ts"),
    },
    {
      alias: "exec",
      javaClass: "org.apache.flume.source.ExecSource",
      load: () => import("../sources/exec.ts"),
    },
    {
      alias: "netcat",
      javaClass: "org.apache.flume.source.NetcatSource",
      load: () => import("../sources/netcat.ts"),
    },
    {
      alias: "netcatudp",
      javaClass: "org.apache.flume.source.NetcatUdpSource",
      load: () => import("../sources/netcat-udp.ts"),
    },
    {
      alias: "http",
      javaClass: "org.apache.flume.source.http.HTTPSource",
      load: () => import("../sources/http.ts"),
    },
    {
      alias: "syslogtcp",
      javaClass: "org.apache.flume.source.SyslogTcpSource",
      load: () => import("../sources/syslog-tcp.ts"),
    },
    {
      alias: "syslogudp",
      javaClass: "org.apache.flume.source.SyslogUDPSource",
      load: () => import("../sources/syslog-udp.ts"),
    },
    {
      alias: "multiport_syslogtcp",
      javaClass: "org.apache.flume.source.MultiportSyslogTCPSource",
      load: () => import("../sources/syslog-multiport.ts"),
    },
    {
      alias: "seq",
      javaClass: "org.apache.flume.source.SequenceGeneratorSource",
      load: () => import("../sources/seq.ts"),
    },
    {
      alias: "kafka",
      javaClass: "org.apache.flume.source.kafka.KafkaSource",
      load: () => import("../sources/kafka.ts"),
    },
  ],
  notBuilt: ["jms"],
};

export const channelTypes: Catalog<ChannelContext, CursorChannel> = {
  kind: "channel",
  types: [
    {
      alias: "memory",
      javaClass: "org.apache.flume.channel.MemoryChannel",
      load: () => import("../channels/memory.ts"),
    },
    {
      alias: "file",
      javaClass: "org.apache.flume.channel.file.FileChannel",
      load: () => import("../channels/file.ts"),
    },
    {
      alias: "spillablememory",
      javaClass: "org.apache.flume.channel.SpillableMemoryChannel",
      load: () => import("../channels/spillable-memory.ts"),
    },
    {
      alias: "kafka",
      javaClass: "org.apache.flume.channel.kafka.KafkaChannel",
      load: () => import("../channels/kafka.ts"),
    },
  ],
  notBuilt: ["jdbc"],
};

export const sinkTypes: Catalog<SinkContext, Sink> = {
  kind: "sink",
  fromModule: async (path) => (await import("../modules/modules.ts")).sinkFrom(path),
  types: [
    { alias: "avro", javaClass: "org.apache.flume.sink.AvroSink", load: () => import("../sinks/avro.ts") },
    {
      alias: "thrift",
      javaClass: "org.apache.flume.sink.ThriftSink",
      load: () => import("../sinks/thrift.ts"),
    },
    {
      alias: "http",
      javaClass: "org.apache.flume.sink.http.HttpSink",
      load: () => import("../sinks/http.ts"),
    },
    {
      alias: "hdfs",
      javaClass: "org.apache.flume.sink.hdfs.HDFSEventSink",
      load: () => import("../sinks/hdfs.ts"),
    },
    {
      alias: "file_roll",
      javaClass: "org.apache.flume.sink.RollingFileSink",
      load: () => import("../sinks/file-roll.ts"),
    },
    {
      alias: "logger",
      javaClass: "org.apache.flume.sink.LoggerSink",
      load: () => import("../sinks/logger.ts"),
    },
    {
      alias: "kafka",
      javaClass: "org.apache.flume.sink.kafka.KafkaSink",
      load: () => import("../sinks/kafka.ts"),
    },
    { alias: "null", javaClass: "org.apache.flume.sink.NullSink", load: () => import("../sinks/null.ts") },
  ],
  notBuilt: ["asynchbase", "elasticsearch", "hbase", "hbase2", "hive", "irc", "morphline_solr"],
};
