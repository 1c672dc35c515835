/** Properties that win over a variable of the same meaning, as they do in Flume. */
const TLS_VARIABLES = {
  "javax.net.ssl.keyStore": "FLUME_SSL_KEYSTORE_PATH",
  "javax.net.ssl.keyStorePassword": "FLUME_SSL_KEYSTORE_PASSWORD",
  "javax.net.ssl.trustStore": "FLUME_SSL_TRUSTSTORE_PATH",
  "javax.net.ssl.trustStorePassword": "FLUME_SSL_TRUSTSTORE_PASSWORD",
  "flume.ssl.include.protocols": "FLUME_SSL_INCLUDE_PROTOCOLS",
  "flume.ssl.exclude.protocols": "FLUME_SSL_EXCLUDE_PROTOCOLS",
  "flume.ssl.include.cipherSuites": "FLUME_SSL_INCLUDE_CIPHERSUITES",
  "flume.ssl.exclude.cipherSuites": "FLUME_SSL_EXCLUDE_CIPHERSUITES",
};

/** Gathers the values of a flag that may come several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function propertiesOf(flags: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(
    flags.map((flag) => flag.split(/=(.*)/s)).map(([key, value = ""]) => [key, value]),
  );
}

/** Acts on the `-D` flags that change what a whole JVM does, by setting the variables that do so here. */
export function applyJavaProperties(properties: Readonly<Record<string, string>>): void {
  const { HADOOP_USER_NAME: user, "user.timezone": zone } = properties;
  for (const [property, variable] of Object.entries(TLS_VARIABLES)) {
    if (properties[property]) process.env[variable] = properties[property];
  }
  // A second equals sign tells Java to read no other JAAS file.
  const jaasFile = properties["java.security.auth.login.config"]?.replace(/^=?(file:(\/\/)?)?/, "");
  if (jaasFile) process.env.HOWDAH_JAAS_CONFIG = jaasFile;
  if (user) process.env.HADOOP_USER_NAME ||= user;
  if (zone) process.env.TZ = zoneName(zone);
}

/** Java's `GMT+08:00` is the zone `Etc/GMT-8`, whose sign is the other way round. */
function zoneName(zone: string): string {
  const timeZone = zone.replace(
    /^GMT([+-])(\d\d?)(:?00)?$/,
    (_, sign, hours) => `Etc/GMT${sign === "+" ? "-" : "+"}${Number(hours)}`,
  );
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
  } catch (cause) {
    const message = `-Duser.timezone is ${JSON.stringify(zone)}. Give a zone such as UTC, GMT+8 or Asia/Kolkata.`;
    throw Object.assign(new Error(message, { cause }), { code: "ERR_CONFIG" });
  }
}
