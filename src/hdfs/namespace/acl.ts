import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import { ACTIONS } from "../mode.ts";
import type { AclEntry as WireEntry } from "../proto/acl.gen.ts";
import { stat } from "./entries.ts";

export interface AclEntry {
  /** Default: `access`. A folder hands its `default` entries down to what is made in it. */
  readonly scope?: "access" | "default" | undefined;
  readonly type: "user" | "group" | "mask" | "other";
  /** With none, `user` is the owner and `group` the owning group. */
  readonly name?: string | undefined;
  /** 4 to read, 2 to write and 1 to execute, added up. */
  readonly permissions: number;
}

/** The calls that take a list of entries. */
type AclChange = "setAcl" | "modifyAclEntries" | "removeAclEntries";

const TYPES = { user: "USER", group: "GROUP", mask: "MASK", other: "OTHER" } as const;
const SCOPES = { access: "ACCESS", default: "DEFAULT" } as const;

export function actionOf(bits: number, operation: Operation): WireEntry["permissions"] {
  const action = ACTIONS[bits];
  if (action) return action;
  throw new HdfsError("EINVAL", operation, `${bits} is not a sum of 4 (read), 2 (write) and 1 (execute)`);
}

/** The whole list. The NameNode keeps three of the entries in the mode, and leaves those out of its own. */
export async function getAcl(client: DfsClient, path: string, { signal }: Abortable): Promise<AclEntry[]> {
  const { mode, hasAcl } = await stat(client, path, { signal }, "getAcl");
  // Not asking also serves a NameNode that has ACLs turned off.
  const reply = hasAcl
    ? await during({ syscall: "getAcl", path }, client.namenode.getAclStatus({ src: path }, { signal }))
    : undefined;
  const entries = reply?.result.entries.map(fromWire) ?? [];
  const access = entries.filter(({ scope }) => scope === "access");
  return [
    { scope: "access", type: "user", permissions: (mode >> 6) & 7 },
    ...access,
    { scope: "access", type: access.length > 0 ? "mask" : "group", permissions: (mode >> 3) & 7 },
    { scope: "access", type: "other", permissions: mode & 7 },
    ...entries.filter(({ scope }) => scope === "default"),
  ];
}

export async function changeAcl(
  client: DfsClient,
  syscall: AclChange,
  path: string,
  entries: readonly AclEntry[],
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall, path };
  const aclSpec = entries.map((entry) => toWire(entry, operation));
  await during(operation, client.namenode[syscall]({ src: path, aclSpec }, { signal }));
}

export async function removeAcl(
  client: DfsClient,
  syscall: "removeAcl" | "removeDefaultAcl",
  path: string,
  { signal }: Abortable,
): Promise<void> {
  await during({ syscall, path }, client.namenode[syscall]({ src: path }, { signal }));
}

function toWire({ scope = "access", type, name, permissions }: AclEntry, operation: Operation): WireEntry {
  if (!Object.hasOwn(TYPES, type) || !Object.hasOwn(SCOPES, scope)) {
    throw new HdfsError("EINVAL", operation, `An ACL has no entry of the kind ${scope}:${type}`);
  }
  return {
    scope: SCOPES[scope],
    type: TYPES[type],
    name: name || undefined,
    permissions: actionOf(permissions, operation),
  };
}

function fromWire({ scope, type, name, permissions }: WireEntry): AclEntry {
  return {
    scope: scope === "DEFAULT" ? "default" : "access",
    type: type.toLowerCase() as AclEntry["type"],
    ...(name ? { name } : {}),
    permissions: ACTIONS.indexOf(permissions),
  };
}
