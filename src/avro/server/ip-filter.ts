import { lookup, lookupService } from "node:dns/promises";
import { isIPv6 } from "node:net";
import { networkInterfaces } from "node:os";
import { JavaPattern } from "../../formats/java/regex/pattern.ts";
import { invalidOption } from "../../net/options.ts";

interface Rule {
  readonly allows: boolean;
  readonly kind: "ip" | "name" | "local";
  readonly pattern: JavaPattern;
}

/** Flume's `ipFilterRules`. The first rule that matches decides, and a client that none matches is admitted. */
export class IpFilter {
  readonly #rules: Rule[];

  constructor(rules: string) {
    const written = rules.split(",").filter((rule) => rule.trim() !== "");
    if (written.length === 0)
      throw invalidOption("ipFilterRules has no rule. Write one such as allow:ip:10.*.");
    this.#rules = written.map((rule) => parseRule(rule.trim()));
    if (
      this.#rules.every(({ allows }) => allows) &&
      !written.some((rule) => /^[^:]*:[^:]*:\s*\*\s*$/.test(rule))
    ) {
      throw invalidOption(
        "ipFilterRules has no deny rule, and so admits every client. End it with deny:ip:*, or with allow:ip:* if that is meant.",
      );
    }
  }

  async admits(remoteAddress: string): Promise<boolean> {
    const address = remoteAddress.replace(/^::ffff:(?=\d+\.)|%.*$/gi, "");
    let name: string | undefined;
    for (const { allows, kind, pattern } of this.#rules) {
      if (kind === "local" && isOwn(address)) return allows;
      if (kind === "ip" && spellingsOf(address).some((spelling) => pattern.matches(spelling))) return allows;
      if (kind !== "name") continue;
      name ??= await nameOf(address);
      if (pattern.matches(name)) return allows;
    }
    return true;
  }
}

function parseRule(rule: string): Rule {
  const refuse = (advice: string): Error =>
    invalidOption(`ipFilterRules has the rule ${JSON.stringify(rule.slice(0, 200))}. ${advice}.`);
  const [, access, kind, glob] = /^(allow|deny)\s*:\s*(ip|name)\s*:\s*(\S+)$/i.exec(rule) ?? [];
  if (!access || !kind || !glob)
    throw refuse("Write allow or deny, ip or name, and a pattern: allow:ip:10.*");
  // Flume takes a CIDR block and never matches it, so a rule that denies one would admit everybody.
  if (glob.includes("/")) throw refuse("A pattern has the wildcards * and ?, and cannot be a CIDR block");
  if (glob.length > 1000) throw refuse("A pattern may have 1,000 characters at most");
  const source = glob.replaceAll(".", "\\.").replaceAll("*", ".*").replaceAll("?", ".");
  const isName = kind.toLowerCase() === "name";
  try {
    return {
      allows: access.toLowerCase() === "allow",
      kind: !isName ? "ip" : glob.toLowerCase() === "localhost" ? "local" : "name",
      pattern: new JavaPattern(`(?i)${source}`),
    };
  } catch {
    throw refuse("Its brackets do not pair up");
  }
}

function isOwn(address: string): boolean {
  return Object.values(networkInterfaces()).some((list) => list?.some((own) => own.address === address));
}

/** Java writes every group of an IPv6 address, where Node writes `::`. Rules may have either. */
function spellingsOf(address: string): string[] {
  if (!isIPv6(address)) return [address];
  const [head = [], tail = []] = address.split("::").map((part) => part.split(":").filter(Boolean));
  return [address, [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail].join(":")];
}

/** As in Java, a name counts only if it leads back to the address: anyone can claim a name for their own. */
async function nameOf(address: string): Promise<string> {
  try {
    const { hostname } = await lookupService(address, 0);
    const found = await lookup(hostname, { all: true });
    return found.some((one) => one.address === address) ? hostname : address;
  } catch {
    return address;
  }
}
