/** The operations that the NameNode answers by itself. Each gives its JSON, or nothing for an empty answer. */
import { ACTIONS } from "../../hdfs/mode.ts";
import type { DirectoryListing, LocatedBlocks } from "../../hdfs/proto/hdfs.gen.ts";
import type { XAttr } from "../../hdfs/proto/xattr.gen.ts";
import { decodeTokenString, encodeTokenString, type Token } from "../../hdfs/security/token-file.ts";
import {
  ACTION_SYMBOLS,
  CHECKSUM_TYPES,
  decodeXattrValue,
  quotasToJson,
  statusToJson,
  xattrName,
} from "../../hdfs/webhdfs/json.ts";
import { refusal } from "../refusals.ts";
import { blockLocationToJson, locatedBlocksToJson } from "./block-json.ts";
import type { HttpCall, HttpMethod } from "./call.ts";
import { badRequest, invalidParameter } from "./parameters.ts";

/** A string, or a sequence of them, is JSON already. */
export type JsonAnswer = object | string | AsyncIterable<string> | undefined;
type Operation = (call: HttpCall) => Promise<JsonAnswer>;

const KEEP_QUOTA = 2n ** 63n - 1n;
const KEEP_TIME = -1;
const XATTR_FLAGS = { CREATE: 1, REPLACE: 2 };
const STORAGE_TYPES = ["DISK", "SSD", "ARCHIVE", "PROVIDED", "NVDIMM", "RAM_DISK"] as const;

const nothing = (): undefined => undefined;
const outcome = ({ result }: { result: boolean }): object => ({ boolean: result });

const fileStatus: Operation = async ({ namenode, path }) => {
  const { fs } = await namenode.getFileInfo({ src: path });
  if (!fs) throw refusal("notFound", `File does not exist: ${path}`);
  return { FileStatus: statusToJson(fs) };
};

const reading: Record<string, Operation> = {
  GETFILESTATUS: fileStatus,
  GETFILELINKSTATUS: fileStatus,
  LISTSTATUS: async (call) => wholeListing(call),
  async LISTSTATUS_BATCH(call) {
    const { partialListing, remainingEntries } = await listPage(call, call.query.text("startafter"));
    const FileStatuses = { FileStatus: partialListing.map(statusToJson) };
    return { DirectoryListing: { partialListing: { FileStatuses }, remainingEntries } };
  },
  async GETCONTENTSUMMARY({ namenode, path }) {
    const { summary } = await namenode.getContentSummary({ path });
    const { directoryCount, fileCount, length } = summary;
    return withLongs({
      ContentSummary: { directoryCount, ecPolicy: "", fileCount, length, ...quotasToJson(summary) },
    });
  },
  async GETQUOTAUSAGE({ namenode, path }) {
    const { usage } = await namenode.getQuotaUsage({ path });
    return withLongs({
      QuotaUsage: { fileAndDirectoryCount: usage.fileAndDirectoryCount, ...quotasToJson(usage) },
    });
  },
  GETHOMEDIRECTORY: async ({ caller }) => ({ Path: `/user/${caller.user}` }),
  GETTRASHROOT: async ({ caller }) => ({ Path: `/user/${caller.user}/.Trash` }),
  async GETSERVERDEFAULTS({ namenode }) {
    const { checksumType = "CHECKSUM_CRC32", ...defaults } = (await namenode.getServerDefaults({}))
      .serverDefaults;
    const own = { checksumType: CHECKSUM_TYPES.indexOf(checksumType), encryptDataTransfer: false };
    return { FsServerDefaults: { ...defaults, ...own, defaultStoragePolicyId: 0 } };
  },
  async GETSTATUS({ namenode }) {
    const { capacity, used, remaining } = await namenode.getFsStats({});
    return { FsStatus: { capacity, used, remaining } };
  },
  async GETFILEBLOCKLOCATIONS(call) {
    return { BlockLocations: { BlockLocation: (await locate(call)).blocks.map(blockLocationToJson) } };
  },
  GET_BLOCK_LOCATIONS: async (call) => ({ LocatedBlocks: locatedBlocksToJson(await locate(call)) }),
  CHECKACCESS({ namenode, path, query }) {
    const mode = ACTIONS[ACTION_SYMBOLS.indexOf(query.required("fsaction"))];
    if (!mode) throw invalidParameter("fsaction", "Write it as r-x.");
    return namenode.checkAccess({ path, mode }).then(nothing);
  },
  async GETXATTRS({ namenode, path, query }) {
    const [encoding = "TEXT"] = query.flags("encoding", ["TEXT", "HEX", "BASE64"]);
    const { xAttrs } = await namenode.getXAttrs({
      src: path,
      xAttrs: query.all("xattr.name").map(xattrNamed),
    });
    const encode = (value: Buffer): string =>
      ({ TEXT: `"${value}"`, HEX: `0x${value.toString("hex")}`, BASE64: `0s${value.toString("base64")}` })[
        encoding
      ];
    return {
      XAttrs: xAttrs.map((each) => ({
        name: xattrName(each),
        value: each.value ? encode(each.value) : null,
      })),
    };
  },
  async LISTXATTRS({ namenode, path }) {
    return { XAttrNames: JSON.stringify((await namenode.listXAttrs({ src: path })).xAttrs.map(xattrName)) };
  },
  async GETDELEGATIONTOKEN({ namenode, query, caller, request }) {
    const { token } = await namenode.getDelegationToken({ renewer: query.text("renewer") ?? caller.user });
    if (!token) return { Token: null };
    const kind = query.text("kind") ?? `${"encrypted" in request.socket ? "S" : ""}WEBHDFS delegation`;
    const service = query.text("service") ?? (request.headers.host as string);
    return { Token: { urlString: encodeTokenString({ ...token, kind, service }) } };
  },
};

const putting: Record<string, Operation> = {
  MKDIRS: ({ namenode, path, query }) =>
    namenode
      .mkdirs({ src: path, masked: { perm: query.permission() ?? 0o755 }, createParent: true })
      .then(outcome),
  RENAME({ namenode, path: src, query }) {
    const dst = query.required("destination");
    if (!dst.startsWith("/")) throw invalidParameter("destination", `${dst} is not an absolute path.`);
    const options = query.flags("renameoptions", ["NONE", "OVERWRITE", "TO_TRASH"]);
    if (options.length === 0) return namenode.rename({ src, dst }).then(outcome);
    const [overwriteDest, moveToTrash] = [options.includes("OVERWRITE"), options.includes("TO_TRASH")];
    return namenode.rename2({ src, dst, overwriteDest, moveToTrash }).then(nothing);
  },
  async SETREPLICATION({ namenode, path, query }) {
    const replication =
      query.integer("replication", 1, 32_767) ??
      (await namenode.getServerDefaults({})).serverDefaults.replication;
    return outcome(await namenode.setReplication({ src: path, replication }));
  },
  SETOWNER({ namenode, path, query }) {
    const [username, groupname] = [query.text("owner"), query.text("group")];
    if (!username && !groupname) throw badRequest("Both owner and group are empty.");
    return namenode.setOwner({ src: path, username, groupname }).then(nothing);
  },
  SETPERMISSION: ({ namenode, path, query }) =>
    namenode.setPermission({ src: path, permission: { perm: query.permission() ?? 0o755 } }).then(nothing),
  SETTIMES({ namenode, path, query }) {
    const time = (name: string): number => query.integer(name, KEEP_TIME) ?? KEEP_TIME;
    return namenode
      .setTimes({ src: path, mtime: time("modificationtime"), atime: time("accesstime") })
      .then(nothing);
  },
  SETQUOTA({ namenode, path, query }) {
    const namespaceQuota = query.long("namespacequota") ?? KEEP_QUOTA;
    const storagespaceQuota = query.long("storagespacequota") ?? KEEP_QUOTA;
    return namenode.setQuota({ path, namespaceQuota, storagespaceQuota }).then(nothing);
  },
  SETQUOTABYSTORAGETYPE({ namenode, path, query }) {
    query.required("storagetype");
    const [storageType] = query.flags("storagetype", STORAGE_TYPES);
    const storagespaceQuota = query.long("storagespacequota") ?? KEEP_QUOTA;
    return namenode
      .setQuota({ path, namespaceQuota: KEEP_QUOTA, storagespaceQuota, storageType })
      .then(nothing);
  },
  SETXATTR({ namenode, path, query }) {
    query.required("flag");
    const flag = query
      .flags("flag", ["CREATE", "REPLACE"])
      .reduce((bits, name) => bits | XATTR_FLAGS[name], 0);
    const text = query.text("xattr.value") ?? "";
    if (/^0x(?!([\da-f]{2})*$)/i.test(text))
      throw invalidParameter("xattr.value", "After 0x come pairs of hex digits.");
    const xAttr = { ...xattrNamed(query.required("xattr.name")), value: decodeXattrValue(text) };
    return namenode.setXAttr({ src: path, xAttr, flag }).then(nothing);
  },
  REMOVEXATTR: ({ namenode, path, query }) =>
    namenode.removeXAttr({ src: path, xAttr: xattrNamed(query.required("xattr.name")) }).then(nothing),
  async RENEWDELEGATIONTOKEN({ namenode, query }) {
    return {
      long: (await namenode.renewDelegationToken({ token: tokenIn(query.required("token")) })).newExpiryTime,
    };
  },
  CANCELDELEGATIONTOKEN: ({ namenode, query }) =>
    namenode.cancelDelegationToken({ token: tokenIn(query.required("token")) }).then(nothing),
};

export const NAMESPACE_OPERATIONS: Record<HttpMethod, Record<string, Operation>> = {
  GET: reading,
  PUT: putting,
  POST: {
    CONCAT: ({ namenode, path, query }) =>
      namenode.concat({ trg: path, srcs: query.required("sources").split(",") }).then(nothing),
    TRUNCATE({ namenode, path, query }) {
      query.required("newlength");
      const newLength = query.integer("newlength", 0) as number;
      return namenode.truncate({ src: path, newLength, clientName: "WebHDFS" }).then(outcome);
    },
  },
  DELETE: {
    DELETE: ({ namenode, path, query }) =>
      namenode.delete({ src: path, recursive: query.boolean("recursive") ?? false }).then(outcome),
  },
};

export async function listPage({ namenode, path }: HttpCall, after = ""): Promise<DirectoryListing> {
  const { dirList } = await namenode.getListing({
    src: path,
    startAfter: Buffer.from(after),
    needLocation: false,
  });
  // PyPI's `hdfs` looks for these words.
  if (!dirList) throw refusal("notFound", `File ${path} does not exist.`);
  return dirList;
}

async function* wholeListing(call: HttpCall): AsyncGenerator<string> {
  let page = await listPage(call);
  const entries = (): string[] => page.partialListing.map((status) => JSON.stringify(statusToJson(status)));
  yield `{"FileStatuses":{"FileStatus":[\n${entries().join(",\n")}`;
  while (page.remainingEntries > 0) {
    page = await listPage(call, page.partialListing.at(-1)?.path.toString());
    yield entries()
      .map((entry) => `,\n${entry}`)
      .join("");
  }
  yield "\n]}}\n";
}

/** A quota can be too large for a JavaScript number. None of these answers has a string of digits. */
function withLongs(answer: object): string {
  const json = JSON.stringify(answer, (_, value) => (typeof value === "bigint" ? String(value) : value));
  return json.replace(/"(-?\d+)"/g, "$1");
}

async function locate({ namenode, path, query }: HttpCall): Promise<LocatedBlocks> {
  const range = {
    offset: query.integer("offset", 0) ?? 0,
    length: Math.min(query.length(), Number.MAX_SAFE_INTEGER),
  };
  return (await namenode.getBlockLocations({ src: path, ...range })).locations as LocatedBlocks;
}

function xattrNamed(fullName: string): XAttr {
  const [, namespace, name] = /^(user|trusted|security|system|raw)\.(.+)$/is.exec(fullName) ?? [];
  if (namespace && name) return { namespace: namespace.toUpperCase() as XAttr["namespace"], name };
  throw invalidParameter("xattr.name", "It starts with user., trusted., security., system. or raw.");
}

export function tokenIn(text: string): Token {
  try {
    return decodeTokenString(text);
  } catch {
    throw badRequest("The delegation token cannot be read. Give the urlString from GETDELEGATIONTOKEN.");
  }
}
