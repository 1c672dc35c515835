import { HowdahError } from "../../base/errors.ts";
import type { Backend } from "../backend.ts";
import type { Configuration } from "../conf/configuration.ts";
import type { FsAddress } from "../paths.ts";
import { MountTable, TABLE_KEYS } from "./table.ts";
import { withTableFile } from "./table-file.ts";
import { MountTargets, type OpenTarget, uriOf } from "./targets.ts";
import { View } from "./view.ts";
import { viewBackend } from "./view-backend.ts";

/**
 * The view at a `viewfs://` address or, under the overload scheme, at any other. `open` gives the file system at an
 * address with no view in the way.
 */
export async function openView(given: Configuration, address: FsAddress, open: OpenTarget): Promise<Backend> {
  const isOverloaded = address.scheme !== "viewfs";
  const conf = isOverloaded ? await withTableFile(given, open) : given;
  const dropsPort = conf.boolean("fs.viewfs.ignore.port.in.mount.table.name") ?? isOverloaded;
  const named = dropsPort ? address.authority.replace(/:\d+$/, "") : address.authority;
  const name = named || (conf.get(`${TABLE_KEYS}.default.name.key`) ?? "default");
  const table = MountTable.read(conf, name);
  if (!table && isOverloaded) return open(address);
  if (!table) {
    const advice = `Point HADOOP_CONF_DIR at the site files that have its ${TABLE_KEYS}.${name}.link keys`;
    throw new HowdahError("ERR_CONFIG", `The mount table ${name} is empty. ${advice}.`);
  }
  const view = new View(table, new MountTargets(open));
  const showsSymlinks = conf.boolean("fs.viewfs.mount.links.as.symlinks") ?? !isOverloaded;
  return viewBackend(view, { uri: uriOf(address), user: await userOf(view), conf, showsSymlinks });
}

/** The caller may be known only by a token, and so only to a target. Opening one dials nothing. */
async function userOf({ table, targets }: View): Promise<string> {
  const errors: unknown[] = [];
  for (const link of table.allLinks) {
    const target = await targets.of(link, {}).catch((error: unknown) => void errors.push(error));
    if (target) return target.user;
  }
  throw errors[0];
}
