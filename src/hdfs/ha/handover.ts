import { HowdahError, messageOf } from "../../base/errors.ts";
import { fencingMethods, tryFencing } from "./fencing.ts";
import { timeLimit } from "./keys.ts";
import type { HaMember, RoleChange } from "./member.ts";

export interface HandoverOptions extends RoleChange {
  /** Fences the old active even if it stepped down when asked. */
  forceFence?: boolean | undefined;
  /** Goes ahead even if the new active says that it is not ready. */
  forceActive?: boolean | undefined;
}

export function refusal(message: string, cause?: unknown): HowdahError {
  if (cause === undefined) return new HowdahError("ERR_HA_REFUSED", message);
  return new HowdahError("ERR_HA_REFUSED", `${message}: ${messageOf(cause)}`, { cause });
}

/** Moves the active role, such that the two never hold it together. */
export async function handOver(from: HaMember, to: HaMember, options: HandoverOptions): Promise<void> {
  if (from.id === to.id) throw refusal(`${from.id} cannot fail over to itself. Name two NameNodes.`);
  if (from.isAutomatic !== to.isAutomatic) {
    throw refusal(
      `dfs.ha.automatic-failover.enabled differs between ${from.id} and ${to.id}. Make it the same.`,
    );
  }
  if (to.isAutomatic) {
    if (options.forceFence || options.forceActive)
      throw refusal("With automatic failover on, a failover cannot be forced. Leave the force options out.");
    return to.takeOver(options, activationTimeoutMs(to));
  }

  const wasFenced = await makeWay(from, to, options);
  try {
    await to.become("active", options, activationTimeoutMs(to));
  } catch (error) {
    options.signal?.throwIfAborted();
    const outcome = wasFenced ? `${from.id} has been fenced` : await handBack(to, from, options);
    throw refusal(`${to.id} could not become active, and ${outcome}`, error);
  }
}

/** The one that failed may still be on its way to becoming active, so it is fenced whatever it says. */
async function handBack(failed: HaMember, former: HaMember, options: RoleChange): Promise<string> {
  try {
    await makeWay(failed, former, { ...options, forceFence: true, forceActive: true });
    await former.become("active", options, activationTimeoutMs(former));
    return `${former.id} is active again`;
  } catch (error) {
    return `neither could ${former.id} again (${messageOf(error)})`;
  }
}

/** Checks that `to` is fit, and has `from` step down. Gives whether that took fencing. */
async function makeWay(from: HaMember, to: HaMember, options: HandoverOptions): Promise<boolean> {
  const methods = fencingMethods(from);
  await checkFitness(to, options);

  const timeoutMs = timeLimit(from.conf, "ha.failover-controller.graceful-fence.rpc-timeout.ms") ?? 5_000;
  const hasSteppedDown = await from.become("standby", options, timeoutMs).then(
    () => true,
    () => false,
  );
  options.signal?.throwIfAborted();
  if (hasSteppedDown && !options.forceFence) return false;
  const failures = await tryFencing(methods, from, to, options);
  if (failures)
    throw refusal(`${from.id} could not be fenced, so ${to.id} stays a standby`, failures.join("; "));
  return true;
}

async function checkFitness(to: HaMember, options: HandoverOptions): Promise<void> {
  const { state, notReadyReason } = await to.status(options);
  if (state !== "standby") throw refusal(`${to.id} is ${state}, and only a standby can take over.`);
  if (notReadyReason !== undefined && !options.forceActive)
    throw refusal(`${to.id} is not ready to become active`, notReadyReason);
  await to.checkHealth(options).catch((error: unknown) => {
    throw refusal(`${to.id} is not healthy`, error);
  });
}

function activationTimeoutMs({ conf }: HaMember): number {
  return timeLimit(conf, "ha.failover-controller.new-active.rpc-timeout.ms") ?? 60_000;
}
