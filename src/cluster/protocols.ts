import { defineService } from "../ipc/service.ts";
import { DatanodeProtocolService } from "./proto/datanode.gen.ts";
import { InterDatanodeProtocolService } from "./proto/inter-datanode.gen.ts";

export const DatanodeProtocol = defineService({
  protocol: "org.apache.hadoop.hdfs.server.protocol.DatanodeProtocol",
  methods: DatanodeProtocolService,
  idempotent: [
    "versionRequest",
    "registerDatanode",
    "sendHeartbeat",
    "blockReport",
    "blockReceivedAndDeleted",
    "errorReport",
    "reportBadBlocks",
    "commitBlockSynchronization",
  ],
});

export const InterDatanodeProtocol = defineService({
  protocol: "org.apache.hadoop.hdfs.server.protocol.InterDatanodeProtocol",
  methods: InterDatanodeProtocolService,
});

/** The Hadoop release whose behaviour the nodes follow. Java's nodes refuse a peer that claims too old a one. */
export const HADOOP_VERSION = "3.5.0";

export const NO_BLOCK_KEYS = {
  isBlockTokenEnabled: false,
  keyUpdateInterval: 0,
  tokenLifeTime: 0,
  currentKey: { keyId: 0, expiryDate: 0 },
};
