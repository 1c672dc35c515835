import { RemoveXAttrResponse, SetXAttrResponse, type XAttr } from "../../../hdfs/proto/xattr.gen.ts";
import type { ClientProtocol } from "../../../hdfs/protocols.ts";
import type { Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { State } from "../state.ts";
import { type Caller, READ, STICKY, WRITE } from "../tree/caller.ts";
import type { Inode } from "../tree/inodes.ts";
import { existing } from "../tree/paths.ts";

// Hadoop's limits.
const MAX_COUNT = 32;
const MAX_BYTES = 16_384;
const Flag = { CREATE: 1, REPLACE: 2 };

/** Extended attributes, in the `user` namespace and, for superusers, the `trusted` one. */
export function xattrs(state: State): Handlers<typeof ClientProtocol> {
  const allOf = (inode: Inode): XAttr[] => (state.namespace.xattrs.get(inode) ?? []) as XAttr[];

  function readable(caller: Caller, path: string): XAttr[] {
    const inode = existing(caller.locate(path));
    caller.require(inode, READ);
    return allOf(inode).filter((xattr) => mayUse(caller, xattr));
  }

  function changeable(caller: Caller, path: string, named: XAttr | undefined) {
    if (!named) throw refusal("illegalArgument", "The call names no extended attribute.");
    requireUsable(caller, named);
    const inode = existing(caller.locate(path));
    if (inode.children && inode.access.mode & STICKY) caller.requireOwner(inode);
    else caller.require(inode, WRITE);
    const others = allOf(inode).filter((xattr) => !isSame(xattr, named));
    return { id: inode.id, named, others, exists: others.length < allOf(inode).length };
  }

  return {
    listXAttrs: state.reading(({ src }, caller) => ({ xAttrs: readable(caller, src) })),

    getXAttrs: state.reading(({ src, xAttrs: wanted }, caller) => {
      for (const xattr of wanted) requireUsable(caller, xattr);
      const all = readable(caller, src);
      const found = wanted.flatMap((named) => all.filter((xattr) => isSame(xattr, named)));
      if (found.length < wanted.length)
        throw refusal("noXattr", "At least one of the attributes provided was not found.");
      return { xAttrs: wanted.length > 0 ? found : all };
    }),

    setXAttr: state.changing(({ src, xAttr, flag = Flag.CREATE | Flag.REPLACE }, caller) => {
      const { id, named, others, exists } = changeable(caller, src, xAttr);
      const bytes = Buffer.byteLength(named.name) + (named.value?.length ?? 0);
      if (bytes > MAX_BYTES) {
        throw refusal(
          "illegalArgument",
          `An extended attribute may have ${MAX_BYTES} bytes with its name, and this has ${bytes}.`,
        );
      }
      if (exists && !(flag & Flag.REPLACE))
        throw refusal("io", `XAttr: ${named.name} already exists. The REPLACE flag must be specified.`);
      if (!exists && !(flag & Flag.CREATE))
        throw refusal("io", `XAttr: ${named.name} does not exist. The CREATE flag must be specified.`);
      if (others.length >= MAX_COUNT)
        throw refusal("io", `${src} has ${MAX_COUNT} extended attributes, which is the limit.`);
      state.log.make({ setXattrs: { id, xattrs: [named, ...others] } });
      return {};
    }, SetXAttrResponse),

    removeXAttr: state.changing(({ src, xAttr }, caller) => {
      const { id, others, exists } = changeable(caller, src, xAttr);
      if (!exists) throw refusal("io", "No matching attributes found for remove operation");
      state.log.make({ setXattrs: { id, xattrs: others } });
      return {};
    }, RemoveXAttrResponse),
  };
}

function isSame(a: XAttr, b: XAttr): boolean {
  return a.namespace === b.namespace && a.name === b.name;
}

function mayUse({ isSuperuser }: Caller, { namespace }: XAttr): boolean {
  return namespace === "USER" || (namespace === "TRUSTED" && isSuperuser);
}

function requireUsable(caller: Caller, xattr: XAttr): void {
  if (mayUse(caller, xattr)) return;
  throw refusal(
    "denied",
    `User doesn't have permission for xattr: ${xattr.namespace.toLowerCase()}.${xattr.name}`,
  );
}
