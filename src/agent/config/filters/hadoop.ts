import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { readSecrets } from "../../../formats/java/jceks.ts";
import { Key, refuse, text } from "../../keys/keys.ts";
import { defineFilter } from "./filter.ts";

const PASSWORD_FILE = "credstore.java-keystore-provider.password-file";

function pathsOf(providers: string): string[] {
  return providers.split(/\s*,\s*/).map((provider) => {
    const [, path] = /^(?:local)?jceks:\/\/file(\/.*)$/i.exec(provider) ?? [];
    return path === undefined
      ? refuse("but howdah reads only stores on this machine. Use jceks://file/PATH")
      : decodeURIComponent(path);
  });
}

export default defineFilter({
  summary: "Gives a credential from a store that `hadoop credential create` made.",
  keys: {
    "credential.provider.path": new Key({
      help: "The stores, separated by commas. The first that has the key wins.",
      expects: "`jceks://file/PATH`",
      parse: pathsOf,
    }),
    [PASSWORD_FILE]: text(
      "A file with the stores' password, relative to the config. `HADOOP_CREDSTORE_PASSWORD` wins over it; with neither, the password is `none`.",
    ).optional(),
  },
  open:
    ({ "credential.provider.path": paths, [PASSWORD_FILE]: passwordFile }, { env, folder }) =>
    async (key) => {
      const password =
        env.HADOOP_CREDSTORE_PASSWORD ??
        (passwordFile ? (await readFile(resolve(folder, passwordFile), "utf8")).trim() : "none");
      for (const path of paths) {
        const secret = readSecrets(await readFile(path), password).get(key.toLowerCase());
        if (secret) return secret.toString();
      }
      return undefined;
    },
});
