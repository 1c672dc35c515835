/** Extended attributes. A name starts with its namespace, as in `user.origin`. */

import type { Abortable } from "../../base/deadline.ts";
import { inHashOrder } from "../../formats/java/hash-order.ts";
import type { DfsClient } from "../client.ts";
import { during, HdfsError, type Operation } from "../errors.ts";
import type { XAttr } from "../proto/xattr.gen.ts";

export interface SetXattrOptions extends Abortable {
  /** `create` refuses a name that is there, and `replace` one that is not. Default: either will do. */
  only?: "create" | "replace" | undefined;
}

const SET_FLAGS = { create: 1, replace: 2, either: 3 };

/** In the order that Java's client gives. */
export async function getXattrs(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<Map<string, Buffer>> {
  const call = client.namenode.getXAttrs({ src: path, xAttrs: [] }, { signal });
  const { xAttrs } = await during({ syscall: "getxattr", path }, call);
  const units = (xattr: XAttr): number[] =>
    nameOf(xattr)
      .split("")
      .map((unit) => unit.charCodeAt(0));
  return new Map(inHashOrder(xAttrs, units).map((xattr) => [nameOf(xattr), xattr.value ?? Buffer.alloc(0)]));
}

export async function getXattr(
  client: DfsClient,
  path: string,
  name: string,
  { signal }: Abortable,
): Promise<Buffer> {
  const operation = { syscall: "getxattr", path };
  const call = client.namenode.getXAttrs({ src: path, xAttrs: [parseName(name, operation)] }, { signal });
  const [xattr] = (await during(operation, call)).xAttrs;
  if (!xattr) throw new HdfsError("ENODATA", operation);
  return xattr.value ?? Buffer.alloc(0);
}

export async function listXattrs(client: DfsClient, path: string, { signal }: Abortable): Promise<string[]> {
  const call = client.namenode.listXAttrs({ src: path }, { signal });
  return (await during({ syscall: "listxattr", path }, call)).xAttrs.map(nameOf);
}

export async function setXattr(
  client: DfsClient,
  path: string,
  name: string,
  value: Uint8Array | string,
  { only, signal }: SetXattrOptions,
): Promise<void> {
  const operation = { syscall: "setxattr", path };
  const xAttr = { ...parseName(name, operation), value: Buffer.from(value) };
  await during(
    operation,
    client.namenode.setXAttr({ src: path, xAttr, flag: SET_FLAGS[only ?? "either"] }, { signal }),
  );
}

export async function removeXattr(
  client: DfsClient,
  path: string,
  name: string,
  { signal }: Abortable,
): Promise<void> {
  const operation = { syscall: "removexattr", path };
  await during(
    operation,
    client.namenode.removeXAttr({ src: path, xAttr: parseName(name, operation) }, { signal }),
  );
}

function parseName(fullName: string, operation: Operation): XAttr {
  const [, namespace, name] = /^(user|trusted|security|system|raw)\.(.+)$/is.exec(fullName) ?? [];
  if (namespace && name) return { namespace: namespace.toUpperCase() as XAttr["namespace"], name };
  const advice = "Start it with user., trusted., security., system. or raw.";
  throw new HdfsError(
    "EINVAL",
    operation,
    `${JSON.stringify(fullName)} is not an attribute's name. ${advice}`,
  );
}

function nameOf({ namespace, name }: XAttr): string {
  return `${namespace.toLowerCase()}.${name}`;
}
