import { randomUUID } from "node:crypto";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, text } from "../keys/keys.ts";
import { editingEach } from "./edit.ts";

export default defineInterceptor({
  summary: "Sets a header to a random UUID.",
  keys: {
    headerName: text("The header.").default("id"),
    prefix: text("What goes before the UUID.").optional(),
    preserveExisting: flag("Whether a value that is there stays.").default(true),
  },
  open: ({ headerName, prefix = "", preserveExisting }) =>
    editingEach((headers) => {
      if (preserveExisting && headers.has(headerName)) return false;
      headers.set(headerName, prefix + randomUUID());
      return true;
    }),
});
