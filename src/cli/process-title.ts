/** Every user of a machine can read a process's arguments. Setting its title writes over them. */

const PASSWORD_FLAG = /^(--conf-password|-pwd)$/;
const SECRET_SETTING =
  /^([^=]*(?:passw|passphrase|pwd|secret|token|credential|authorization|key(?==))[^=]*=).+/is;
const ADDRESS_WITH_SECRET = /(:\/\/)(?:.*:.*@|.*\?.*=).*/s;

export function hideSecretArguments(args: readonly string[]): void {
  const shown = args.map((arg, at) =>
    PASSWORD_FLAG.test(args[at - 1] ?? "")
      ? "***"
      : arg.replace(ADDRESS_WITH_SECRET, "$1***").replace(SECRET_SETTING, "$1***"),
  );
  if (shown.some((arg, at) => arg !== args[at])) process.title = ["howdah", ...shown].join(" ");
}
