import { randomUUID } from "node:crypto";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, text } from "../keys/keys.ts";
import { HeaderSetter } from "./edit.ts";

export default defineInterceptor({
  summary: "Sets a header to a random UUID.",
  keys: {
    headerName: text("The header.").default("id"),
    prefix: text("What goes before the UUID.").optional(),
    preserveExisting: flag("Whether a value that is there stays.").default(true),
  },
  open({ headerName, prefix = "", preserveExisting }) {
    const setter = new HeaderSetter([headerName], preserveExisting);
    return (batch, remove, changed) =>
      setter.apply(batch, { valueFor: () => prefix + randomUUID(), remove, changed });
  },
});
