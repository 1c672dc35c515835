/** The NameNode's RPC calls as WebHDFS operations, so that every verb on names and attributes is written only once. */
import { posix } from "node:path";
import { isRemote, JavaClass, RemoteError } from "../../ipc/errors.ts";
import type { CallOptions } from "../../ipc/service.ts";
import { splitUri } from "../paths.ts";
import type { FsServerDefaults } from "../proto/hdfs.gen.ts";
import { encodeTokenString, type Token } from "../security/token-file.ts";
import { isFileClosed } from "./blocks.ts";
import type { WebHdfsClient, WebHdfsRequest } from "./client.ts";
import {
  type PolicyJson,
  policyFromJson,
  type QuotasJson,
  quotasFromJson,
  type StatusJson,
  statusFromJson,
} from "./json.ts";
import { rename } from "./rename.ts";
import { NOT_FOUND, statusOf } from "./status.ts";
import { attributes } from "./stub-attributes.ts";
import { empty, type Namenode, outcome, requestOf } from "./stub-parts.ts";

type Counts = Record<"length" | "fileCount" | "directoryCount", number>;

export function namenodeStub(client: WebHdfsClient): Namenode {
  const calls = {
    ...names(client),
    ...attributes(client),
    ...usage(client),
    ...erasureCoding(client),
    ...tokens(client),
  };
  const unsupported = (name: string) => async (): Promise<never> => {
    throw new RemoteError(JavaClass.noSuchMethod, `WebHDFS has no operation for ${name}. Use hdfs://`);
  };
  return new Proxy(calls as Namenode, {
    get: (known, name: string) =>
      Reflect.get(known, name) ?? (name === "then" ? undefined : unsupported(name)),
  });
}

function names(client: WebHdfsClient): Partial<Namenode> {
  return {
    getFileInfo: async ({ src }, options = {}) => ({ fs: await statusOf(client, src, options) }),
    getListing({ src, startAfter }, options) {
      type Json = {
        DirectoryListing: {
          partialListing: { FileStatuses: { FileStatus: StatusJson[] } };
          remainingEntries: number;
        };
      };
      const query = { startafter: Buffer.from(startAfter).toString() || undefined };
      return client
        .call(requestOf("GET LISTSTATUS_BATCH", src, query, options), ({ DirectoryListing }: Json) => ({
          dirList: {
            partialListing: DirectoryListing.partialListing.FileStatuses.FileStatus.map(statusFromJson),
            remainingEntries: DirectoryListing.remainingEntries,
          },
        }))
        .catch((error: unknown) => {
          if (isRemote(error, NOT_FOUND)) return {};
          throw error;
        });
    },
    async mkdirs({ src, masked, unmasked, createParent }, options = {}) {
      // WebHDFS always makes the parents.
      if (!createParent && !(await statusOf(client, posix.dirname(src), options)))
        throw new RemoteError(NOT_FOUND, `Parent directory doesn't exist: ${posix.dirname(src)}`);
      const query = { permission: masked.perm.toString(8), unmaskedpermission: unmasked?.perm.toString(8) };
      return client.call(requestOf("PUT MKDIRS", src, query, options), outcome);
    },
    delete: ({ src, recursive }, options) =>
      client.call(requestOf("DELETE DELETE once", src, { recursive }, options), outcome),
    rename2: (request, options = {}) => rename(client, request, options).then(empty),
    async concat({ trg, srcs = [] }, options) {
      if (srcs.some((source) => source.includes(",")))
        throw new RemoteError(
          "java.lang.IllegalArgumentException",
          "WebHDFS cannot concat a file whose path has a comma",
        );
      return client.call(requestOf("POST CONCAT once", trg, { sources: srcs.join() }, options), empty);
    },
    truncate: ({ src, newLength }, options) =>
      client.call(requestOf("POST TRUNCATE", src, { newlength: newLength }, options), outcome),
    isFileClosed: async ({ src }, options = {}) => ({ result: await isFileClosed(client, src, options) }),
    allowSnapshot: ({ snapshotRoot }, options) =>
      client.call(requestOf("PUT ALLOWSNAPSHOT", snapshotRoot, {}, options), empty),
    disallowSnapshot: ({ snapshotRoot }, options) =>
      client.call(requestOf("PUT DISALLOWSNAPSHOT", snapshotRoot, {}, options), empty),
    createSnapshot: ({ snapshotRoot, snapshotName: snapshotname }, options) =>
      client.call(
        requestOf("PUT CREATESNAPSHOT once", snapshotRoot, { snapshotname }, options),
        ({ Path }: { Path: string }) => ({
          snapshotPath: splitUri(Path).path,
        }),
      ),
    renameSnapshot: (
      { snapshotRoot, snapshotOldName: oldsnapshotname, snapshotNewName: snapshotname },
      options,
    ) =>
      client.call(
        requestOf("PUT RENAMESNAPSHOT once", snapshotRoot, { oldsnapshotname, snapshotname }, options),
        empty,
      ),
    deleteSnapshot: ({ snapshotRoot, snapshotName: snapshotname }, options) =>
      client.call(requestOf("DELETE DELETESNAPSHOT once", snapshotRoot, { snapshotname }, options), empty),
  };
}

function usage(client: WebHdfsClient): Partial<Namenode> {
  return {
    getServerDefaults: (_, options) =>
      client.call(
        requestOf("GET GETSERVERDEFAULTS", "/", {}, options),
        (json: { FsServerDefaults: FsServerDefaults }) => ({
          serverDefaults: { ...json.FsServerDefaults, checksumType: undefined },
        }),
      ),
    getContentSummary({ path }, options) {
      type Json = { ContentSummary: Counts & QuotasJson<number> & { ecPolicy?: string } };
      return client.call(
        requestOf("GET GETCONTENTSUMMARY", path, {}, options),
        ({ ContentSummary: json }: Json) => ({
          summary: { ...json, ...quotasFromJson(json), erasureCodingPolicy: json.ecPolicy },
        }),
      );
    },
    getQuotaUsage({ path }, options) {
      type Json = { QuotaUsage: QuotasJson<number> & { fileAndDirectoryCount: number } };
      return client.call(requestOf("GET GETQUOTAUSAGE", path, {}, options), ({ QuotaUsage: json }: Json) => ({
        usage: { ...json, ...quotasFromJson(json) },
      }));
    },
    setQuota(
      {
        path,
        namespaceQuota: namespacequota,
        storagespaceQuota: storagespacequota,
        storageType: storagetype,
      },
      options,
    ) {
      const query = storagetype ? { storagespacequota, storagetype } : { namespacequota, storagespacequota };
      return client.call(
        requestOf(`PUT SETQUOTA${storagetype ? "BYSTORAGETYPE" : ""}`, path, query, options),
        empty,
      );
    },
  };
}

function erasureCoding(client: WebHdfsClient): Partial<Namenode> {
  type Listed = { policy: PolicyJson; state: "ENABLED" | "DISABLED" | "REMOVED" };
  return {
    getErasureCodingPolicy: ({ src }, options) =>
      client.call(requestOf("GET GETECPOLICY", src, {}, options), (json: PolicyJson | null) => ({
        ecPolicy: json?.name ? policyFromJson(json) : undefined,
      })),
    getErasureCodingPolicies: (_, options) =>
      client.call(
        requestOf("GET GETECPOLICIES", "/", {}, options),
        (json: { ErasureCodingPolicies: { ErasureCodingPolicyInfo: Listed[] } }) => ({
          ecPolicies: json.ErasureCodingPolicies.ErasureCodingPolicyInfo.map(({ policy, state }) => ({
            ...policyFromJson(policy),
            state,
          })),
        }),
      ),
    setErasureCodingPolicy: ({ src, ecPolicyName: ecpolicy }, options) =>
      client.call(requestOf("PUT SETECPOLICY", src, { ecpolicy }, options), empty),
    unsetErasureCodingPolicy: ({ src }, options) =>
      client.call(requestOf("POST UNSETECPOLICY once", src, {}, options), empty),
    enableErasureCodingPolicy: ({ ecPolicyName: ecpolicy }, options) =>
      client.call(requestOf("PUT ENABLEECPOLICY", "/", { ecpolicy }, options), empty),
    disableErasureCodingPolicy: ({ ecPolicyName: ecpolicy }, options) =>
      client.call(requestOf("PUT DISABLEECPOLICY", "/", { ecpolicy }, options), empty),
  };
}

function tokens(client: WebHdfsClient): Partial<Namenode> {
  const about = (op: string, token: unknown, options: CallOptions | undefined): WebHdfsRequest =>
    requestOf(`PUT ${op}DELEGATIONTOKEN`, "/", { token: encodeTokenString(token as Token) }, options);
  return {
    getDelegationToken: async ({ renewer }, options = {}) => ({
      token: await client.getToken(renewer, options),
    }),
    renewDelegationToken: ({ token }, options) =>
      client.call(about("RENEW", token, options), ({ long }: { long: number }) => ({ newExpiryTime: long })),
    cancelDelegationToken: ({ token }, options) => client.call(about("CANCEL", token, options), empty),
  };
}
