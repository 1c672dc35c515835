import { localHost } from "../common/local-host.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, text } from "../keys/keys.ts";
import { settingHeader } from "./edit.ts";

export default defineInterceptor({
  summary: "Sets a header to this machine's address or name.",
  keys: {
    hostHeader: text("The header.").default("host"),
    useIP: flag("Whether the value is the address, and not the full name.").default(true),
    preserveExisting: flag("Whether a value that is there stays.").default(false),
  },
  async open({ hostHeader, useIP, preserveExisting }) {
    const { address, fullName } = await localHost();
    return settingHeader(hostHeader, preserveExisting, () => (useIP ? address : fullName));
  },
});
