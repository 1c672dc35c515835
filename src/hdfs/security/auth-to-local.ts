/** `hadoop.security.auth_to_local`: rules that turn a principal into a user's name. The first that applies counts. */

import { messageOf } from "../../base/errors.ts";
import { JavaPattern } from "../../formats/java/regex/pattern.ts";
import { parsePrincipal } from "../../net/sasl/principal.ts";
import { type Configuration, invalidSetting } from "../conf/configuration.ts";

const KEY = "hadoop.security.auth_to_local";
const RULE =
  /\s*(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s\/([^/]*)\/([^/]*)\/(g)?)?)\/?(L)?\s*/gy;

/** Takes the realm and then the name's parts, which a rule calls `$0`, `$1` and `$2`. */
type Rule = (parts: string[]) => string | undefined;

/** `DEFAULT` applies to `defaultRealm`, or to any realm if none is given. Gives nothing where no rule applies. */
export function authToLocal(
  conf: Configuration,
  defaultRealm?: string,
): (principal: string) => string | undefined {
  const text = conf.get(KEY) || "DEFAULT";
  const found = [...text.matchAll(RULE)];
  const rest = text.slice(found.reduce((length, [rule]) => length + rule.length, 0));
  if (rest)
    throw invalidSetting(KEY, rest, "Write DEFAULT, or a rule such as RULE:[2:$1@$0](nn@.*)s/.*/hdfs/");
  const rules = found.map((match): Rule => {
    try {
      return compile(match, defaultRealm);
    } catch (error) {
      throw invalidSetting(KEY, match[0].trim(), `It has a pattern ${messageOf(error)}`);
    }
  });
  return (principal) => {
    const { name, host, realm } = parsePrincipal(principal) ?? {};
    if (name === undefined || (!host && !realm)) return name;
    const parts = host ? [realm ?? "", name, host] : [realm ?? "", name];
    return rules.reduce<string | undefined>((user, rule) => user ?? rule(parts), undefined);
  };
}

function compile(
  [, count, format = "", filter, from, to = "", everywhere, lower]: RegExpMatchArray,
  defaultRealm?: string,
): Rule {
  const finish = (user: string): string => (lower ? user.toLowerCase() : user);
  if (count === undefined)
    return ([realm, name = ""]) => (realm === (defaultRealm ?? realm) ? finish(name) : undefined);
  const wanted = filter === undefined ? undefined : new JavaPattern(filter);
  const replace = from === undefined ? undefined : new JavaPattern(from).replacer(to, { once: !everywhere });
  return (parts) => {
    const base = format.replace(/\$(\d+)/g, (_, index) => parts[Number(index)] ?? "");
    if (parts.length - 1 !== Number(count) || wanted?.matches(base) === false) return undefined;
    return finish(replace?.(base) ?? base);
  };
}
