import { lookup, lookupService } from "node:dns/promises";
import { hostname } from "node:os";
import { HowdahError, messageOf } from "../../base/errors.ts";

/** This machine, as Java's `InetAddress.getLocalHost` sees it. The system's resolver has its own deadline. */
export async function localHost(): Promise<{ address: string; fullName: string }> {
  const { address } = await lookup(hostname(), { verbatim: false }).catch((cause: unknown) => {
    const message = `This machine's name has no address (${messageOf(cause)}). Add ${hostname()} to /etc/hosts.`;
    throw new HowdahError("ERR_HOST_NAME", message, { cause });
  });
  const fullName = await lookupService(address, 0).then(
    (found) => found.hostname,
    () => address,
  );
  return { address, fullName };
}
