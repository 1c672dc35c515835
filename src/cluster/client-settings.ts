import { join } from "node:path";
import { type Files, replaceFile } from "../journal/files.ts";
import type { ClusterAddress, NameNodeAddresses } from "./options.ts";

const NAMESERVICE = "howdah";

export type ClientSettings = Record<string, string> & { "fs.defaultFS": string };

export function clientSettings(namenodes: readonly NameNodeAddresses[], replication: number): ClientSettings {
  const settings: ClientSettings = {
    "fs.defaultFS": `hdfs://${namenodes.length > 1 ? NAMESERVICE : namenodes[0]?.address}`,
    "dfs.replication": String(replication),
  };
  for (const [index, { httpUrl }] of namenodes.entries()) {
    if (!httpUrl) continue;
    const [scheme, address = ""] = httpUrl.split("://");
    settings[`dfs.namenode.${scheme}-address${namenodes.length > 1 ? `.${NAMESERVICE}.nn${index}` : ""}`] =
      address;
  }
  if (namenodes.length === 1) return settings;
  settings["dfs.nameservices"] = NAMESERVICE;
  settings[`dfs.ha.namenodes.${NAMESERVICE}`] = namenodes.map((_, index) => `nn${index}`).join();
  for (const [index, { address, serviceAddress }] of namenodes.entries()) {
    settings[`dfs.namenode.rpc-address.${NAMESERVICE}.nn${index}`] = address;
    settings[`dfs.namenode.servicerpc-address.${NAMESERVICE}.nn${index}`] = serviceAddress;
  }
  settings[`dfs.client.failover.proxy.provider.${NAMESERVICE}`] =
    "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
  // `haadmin -failover` insists on a method. The journal is the real fence.
  settings["dfs.ha.fencing.methods"] = "shell(true)";
  return settings;
}

export function httpAddresses(
  namenodes: readonly NameNodeAddresses[],
): Pick<ClusterAddress, "httpUrl" | "webhdfsUri"> {
  const httpUrl = namenodes[0]?.httpUrl;
  if (!httpUrl) return {};
  const [scheme, address] = httpUrl.split("://");
  const authority = namenodes.length > 1 ? NAMESERVICE : address;
  return { httpUrl, webhdfsUri: `${scheme === "https" ? "swebhdfs" : "webhdfs"}://${authority}` };
}

export async function writeSiteFiles(files: Files, folder: string, settings: ClientSettings): Promise<void> {
  const hdfs = Object.entries(settings).filter(([name]) => name.startsWith("dfs."));
  const core = Object.entries(settings).filter(([name]) => !name.startsWith("dfs."));
  await files.makeFolder(folder);
  await replaceFile(files, join(folder, "core-site.xml"), [siteFile(core)]);
  await replaceFile(files, join(folder, "hdfs-site.xml"), [siteFile(hdfs)]);
}

const escaped = (text: string): string => text.replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function siteFile(settings: [string, string][]): Buffer {
  const properties = settings.map(
    ([name, value]) =>
      `  <property>\n    <name>${name}</name>\n    <value>${escaped(value)}</value>\n  </property>\n`,
  );
  return Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>
<!-- Written by howdah each time that the cluster starts. -->
<configuration>
${properties.join("")}</configuration>
`);
}
