import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { untilListening } from "../listening.ts";
import { freePort } from "../ports.ts";
import { Process, run } from "../process.ts";

export const REALM = "HOWDAH.TEST";

export type Kdc = Awaited<ReturnType<typeof startKdc>>;

/**
 * Starts MIT's KDC on loopback, with a realm, a database and a `krb5.conf` of its own. Until it stops, this
 * process and its children use that realm, and their default ticket cache is an empty one.
 */
export async function startKdc({ clockSkewSeconds = 300 } = {}) {
  const dir = await mkdtemp(join(tmpdir(), "howdah-kdc-"));
  const port = await freePort();
  const krb5Conf = join(dir, "krb5.conf");
  await writeFile(
    krb5Conf,
    `[libdefaults]
  default_realm = ${REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_uri_lookup = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
  clockskew = ${clockSkewSeconds}
[realms]
  ${REALM} = {
    kdc = 127.0.0.1:${port}
    kdc_listen = 127.0.0.1:${port}
    kdc_tcp_listen = 127.0.0.1:${port}
    database_name = ${dir}/principal
    key_stash_file = ${dir}/stash
    max_renewable_life = 1d
  }
[logging]
  kdc = STDERR
`,
  );
  const env = {
    KRB5_CONFIG: krb5Conf,
    KRB5_KDC_PROFILE: krb5Conf,
    KRB5CCNAME: `FILE:${dir}/no-tickets`,
    KRB5_CLIENT_KTNAME: `FILE:${dir}/no-keys`,
    KRB5RCACHEDIR: dir,
  };
  const toolOptions = { env: { ...env, PATH: `${process.env.PATH}:/usr/sbin` } };
  async function tool(command: string, args: string[]) {
    const { code, stderr } = await run(command, args, toolOptions).catch(() => {
      throw new Error(`Cannot run ${command}. Install krb5-kdc, krb5-admin-server and krb5-user.`);
    });
    if (code !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${code}:\n${stderr}`);
  }
  const admin = (...args: string[]) => tool("kadmin.local", ["-p", "admin", ...args]);

  await tool("kdb5_util", ["create", "-s", "-r", REALM, "-P", "test"]);
  let server = new Process("krb5kdc", ["-n"], toolOptions);
  await untilListening(port, server);
  const before = Object.keys(env).map((name) => [name, process.env[name]]);
  Object.assign(process.env, env);

  let files = 0;
  async function stop() {
    await server.stop("SIGKILL");
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
    await rm(dir, { recursive: true, force: true });
  }

  return {
    dir,
    env,
    /** Its `stderr` has a line for each ticket that it issues. */
    get server() {
      return server;
    },
    /** Stops it for as long as `during` runs. */
    async away(during: () => Promise<unknown>) {
      await server.stop("SIGKILL");
      await during();
      server = new Process("krb5kdc", ["-n"], toolOptions);
      await untilListening(port, server);
    },
    jvmFlags: [`-Djava.security.krb5.conf=${krb5Conf}`],
    /** Runs one `kadmin.local` command. */
    admin,
    /** Takes a name with no realm, such as `alice` or `nn/localhost`. */
    async addPrincipal(name: string, { ticketSeconds = 36_000 } = {}) {
      const keytab = join(dir, `${files++}.keytab`);
      await admin("addprinc", "-randkey", "+requires_preauth", "-maxlife", `${ticketSeconds} seconds`, name);
      await admin("ktadd", "-k", keytab, name);
      return { principal: `${name}@${REALM}`, keytab };
    },
    /** Gives the ticket cache that it filled, for `KRB5CCNAME`. */
    async kinit({ principal, keytab }, ticketCache = `FILE:${dir}/${files++}.ccache`, flags: string[] = []) {
      await tool("kinit", [...flags, "-k", "-t", keytab, "-c", ticketCache, principal]);
      return ticketCache;
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
