/** What GSSAPI has no calls for: renewing and removing the tickets in a cache. These are MIT Kerberos's own. */
import { promisify } from "node:util";

type Koffi = typeof import("koffi").default;
type Library = ReturnType<Koffi["load"]>;
type Cell = [unknown];

/** A `name` is that of a cache, and undefined stands for the default one. Each call does what it can, and no more. */
export interface TicketCaches {
  /** As `kinit -R`. May wait for the KDC. */
  renew(name: string | undefined): Promise<void>;
  /** Removes the ticket for one service. */
  remove(name: string | undefined, server: string): Promise<void>;
  destroy(name: string): void;
}

/** More than a `krb5_creds` takes on any platform. */
const CREDS_BYTES = 256;

export function bindTicketCaches(koffi: Koffi, library: Library): TicketCaches {
  const [pointer, out] = ["void *", koffi.out("void **")];
  /** Each takes a context first, and gives 0 or an error's number. */
  const krb5 = (name: string, ...parameters: Parameters<Library["func"]>[3]) =>
    library.func(`krb5_${name}`, "int32_t", [pointer, ...parameters]);
  const openContext = library.func("krb5_init_context", "int32_t", [out]);
  const freeContext = krb5("free_context");
  const openNamed = krb5("cc_resolve", "str", out);
  const openDefault = krb5("cc_default", out);
  const openNew = krb5("cc_new_unique", "str", pointer, out);
  const close = krb5("cc_close", pointer);
  const destroy = krb5("cc_destroy", pointer);
  const ownerOf = krb5("cc_get_principal", pointer, out);
  const initialize = krb5("cc_initialize", pointer, pointer);
  const store = krb5("cc_store_cred", pointer, pointer);
  const move = krb5("cc_move", pointer, pointer);
  const remove = krb5("cc_remove_cred", pointer, "int32_t", pointer);
  const parseName = krb5("parse_name", "str", out);
  const freeName = krb5("free_principal", pointer);
  const renew = promisify(krb5("get_renewed_creds", pointer, pointer, pointer, pointer).async);
  const freeContents = krb5("free_cred_contents", pointer);
  const credsStart = koffi.struct({ magic: "int32_t", client: pointer, server: pointer });

  /** `creds` is a blank `krb5_creds`. */
  type Opened = Record<"context" | "cache" | "owner" | "creds", unknown>;

  async function withCache(name: string | undefined, work: (opened: Opened) => unknown): Promise<void> {
    const [context, cache, owner]: [Cell, Cell, Cell] = [[null], [null], [null]];
    if (openContext(context) !== 0) return;
    const creds = koffi.alloc("uint8_t", CREDS_BYTES);
    try {
      const status = name ? openNamed(context[0], name, cache) : openDefault(context[0], cache);
      if (status !== 0 || ownerOf(context[0], cache[0], owner) !== 0) return;
      await work({ context: context[0], cache: cache[0], owner: owner[0], creds });
    } finally {
      koffi.free(creds);
      freeName(context[0], owner[0]);
      if (cache[0]) close(context[0], cache[0]);
      freeContext(context[0]);
    }
  }

  return {
    renew: (name) =>
      withCache(name, async ({ context, cache, owner, creds }) => {
        if ((await renew(context, creds, owner, cache, null)) !== 0) return;
        // Other programs read the cache too, so it is replaced in one step.
        const draft: Cell = [null];
        const isMoved =
          openNew(context, "MEMORY", null, draft) === 0 &&
          initialize(context, draft[0], owner) === 0 &&
          store(context, draft[0], creds) === 0 &&
          move(context, draft[0], cache) === 0;
        if (draft[0] && !isMoved) destroy(context, draft[0]);
        freeContents(context, creds);
      }),
    remove: (name, server) =>
      withCache(name, ({ context, cache, owner, creds }) => {
        const service: Cell = [null];
        if (parseName(context, server, service) !== 0) return;
        koffi.encode(creds, credsStart, { magic: 0, client: owner, server: service[0] });
        remove(context, cache, 0, creds);
        freeName(context, service[0]);
      }),
    destroy(name) {
      const [context, cache]: [Cell, Cell] = [[null], [null]];
      if (openContext(context) !== 0) return;
      if (openNamed(context[0], name, cache) === 0) destroy(context[0], cache[0]);
      freeContext(context[0]);
    },
  };
}
