/** Service ACLs and proxy-user rules, as functions for a server's `authorize` and `mayProxy`. */
import { BlockList, isIP } from "node:net";
import { HowdahError } from "../../base/errors.ts";
import type { Address } from "../../net/address.ts";
import type { Awaitable } from "../service.ts";

/** Admits a user who is in `users` or in one of `groups`, over a connection from one of `hosts`. */
export interface AccessRule {
  /** `"*"` stands for everyone. */
  users?: readonly string[] | undefined;
  groups?: readonly string[] | undefined;
  /** IP addresses, and ranges such as `10.0.0.0/8`. Default: any. */
  hosts?: readonly string[] | undefined;
}

type Rules = Readonly<Record<string, AccessRule>>;
type GroupsOf = (user: string) => Awaitable<readonly string[]>;
type Caller = { user: string; peer: Address };
type Check = (caller: Caller) => Promise<boolean>;

const ANY = "*";
const FIELDS = ["users", "groups", "hosts"];

/** Takes a rule for each protocol's name. One under `"*"` covers the rest, which are otherwise refused. */
export function serviceAcl(
  rules: Rules,
  groupsOf?: GroupsOf,
): (caller: Caller, protocol: string) => Promise<boolean> {
  const checks = compileAll(rules, groupsOf);
  return async (caller, protocol) => (checks.get(protocol) ?? checks.get(ANY))?.(caller) ?? false;
}

/** Takes, for each user who may act for others, a rule that says for whom and from where. */
export function proxyUsers(
  rules: Rules,
  groupsOf?: GroupsOf,
): (caller: Caller & { realUser: string }) => Promise<boolean> {
  const checks = compileAll(rules, groupsOf);
  return async (caller) => checks.get(caller.realUser)?.(caller) ?? false;
}

function compileAll(rules: Rules, groupsOf: GroupsOf | undefined): Map<string, Check> {
  return new Map(Object.entries(rules).map(([name, rule]) => [name, compile(name, rule, groupsOf)]));
}

function compile(name: string, rule: AccessRule, groupsOf: GroupsOf | undefined): Check {
  const wrong = (what: string): Error =>
    new HowdahError("ERR_INVALID_OPTION", `The rule for ${name} ${what}.`);
  // A misspelt `hosts` would admit every host, and a string in place of a list every part of that string.
  const isList = ([field, value]: [string, unknown]): boolean =>
    FIELDS.includes(field) &&
    (value === undefined || (Array.isArray(value) && value.every((each) => typeof each === "string")));
  if (typeof rule !== "object" || rule === null || !Object.entries(rule).every(isList))
    throw wrong(`is ${JSON.stringify(rule)}. It may have lists of ${FIELDS.join(", ")}`);
  const { users = [], groups = [], hosts } = rule;
  if (groups.length > 0 && !groupsOf) throw wrong("names groups. Pass a function that gives a user's groups");

  const ranges = new BlockList();
  for (const host of hosts ?? []) {
    const [, address = "", bits] = /^([^/]*)(?:\/(\d+))?$/.exec(host.trim()) ?? [];
    const allBits = isIP(address) === 4 ? 32 : 128;
    if (!isIP(address) || Number(bits) > allBits)
      throw wrong(`has the host ${host}. Give an IP address or a range`);
    ranges.addSubnet(address, Number(bits ?? allBits), familyOf(address));
  }
  return async ({ user, peer }) => {
    if (hosts && !ranges.check(peer.host, familyOf(peer.host))) return false;
    if (users.includes(ANY) || users.includes(user)) return true;
    return groups.length > 0 && ((await groupsOf?.(user)) ?? []).some((group) => groups.includes(group));
  };
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 4 ? "ipv4" : "ipv6";
}
