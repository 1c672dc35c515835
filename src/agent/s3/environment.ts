/** What the `AWS_*` variables and the profile files add to the `fs.s3a.*` keys, which win over both. */
import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "ini";
import { codeOf, HowdahError, messageOf } from "../../base/errors.ts";
import { readConfigFile } from "../../formats/config-file.ts";
import { DEFAULT_REGION, parseEndpoint, parseRegion, regionIn } from "./endpoints.ts";

export type Profile = Readonly<Record<string, string | undefined>>;

export interface AwsEnvironment {
  /** Gives nothing for a variable that is unset or blank. */
  variable(name: string): string | undefined;
  readonly profileName: string;
  /** Reads the files as they are now. */
  readProfile(name: string): Promise<Profile | undefined>;
  readonly region: string;
  /** None for Amazon's own. */
  readonly s3Endpoint: URL | undefined;
  readonly stsEndpoint: URL | undefined;
  readonly caFile: string | undefined;
}

export async function loadEnvironment(
  keys: { readonly endpoint: URL | undefined; readonly region: string | undefined },
  env: NodeJS.ProcessEnv,
): Promise<AwsEnvironment> {
  const variable = (name: string): string | undefined => env[name]?.trim() || undefined;
  const home = variable("HOME") ?? homedir();
  const fileAt = (name: string, usual: string): string =>
    variable(name)?.replace(/^~(?=\/)/, () => home) ?? join(home, ".aws", usual);
  async function readProfile(name: string): Promise<Profile | undefined> {
    const config = await sectionsOf(fileAt("AWS_CONFIG_FILE", "config"));
    const credentials = await sectionsOf(fileAt("AWS_SHARED_CREDENTIALS_FILE", "credentials"));
    const parts = [name === "default" && config(name), config(`profile ${name}`), credentials(name)];
    return parts.some(Boolean) ? Object.assign({}, ...parts) : undefined;
  }

  const profileName = variable("AWS_PROFILE") ?? "default";
  const profile = await readProfile(profileName);
  if (!profile && profileName !== "default") {
    throw new HowdahError(
      "ERR_CONFIG",
      `AWS_PROFILE is ${profileName}, but no profile file has it. Add it, or unset that.`,
    );
  }
  /** The name and value of the first of some variables that is set, or else of a key of the profile. */
  function setting(variables: string[], key: string): [name: string, value: string | undefined] {
    const name = variables.find(variable);
    return name ? [name, variable(name)] : [`${key} of the profile ${profileName}`, profile?.[key]];
  }
  const endpointOf = (service: string): URL | undefined =>
    parseEndpoint(...setting([`AWS_ENDPOINT_URL_${service}`, "AWS_ENDPOINT_URL"], "endpoint_url"));
  const s3Endpoint = keys.endpoint ?? endpointOf("S3");
  const region =
    keys.region ??
    regionIn(s3Endpoint) ??
    parseRegion(...setting(["AWS_REGION", "AWS_DEFAULT_REGION"], "region"));
  return {
    variable,
    profileName,
    readProfile,
    region: region ?? DEFAULT_REGION,
    // Amazon's global name stands for the bucket's region, whichever that is.
    s3Endpoint: s3Endpoint?.href === "https://s3.amazonaws.com/" ? undefined : s3Endpoint,
    get stsEndpoint(): URL | undefined {
      return endpointOf("STS");
    },
    caFile: setting(["AWS_CA_BUNDLE"], "ca_bundle")[1],
  };
}

async function sectionsOf(file: string): Promise<(name: string) => Profile | undefined> {
  const text = await readConfigFile(file).catch((error: unknown) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return "";
    throw new HowdahError("ERR_CONFIG", `Cannot read ${file}: ${messageOf(error)}.`);
  });
  // The parser wants a heading at the start of its line, and takes a dot in it for nesting.
  const tidy = text.replace(/^[^\S\n]*\[(.*?)\].*/gm, (_, name: string) => `[${headingOf(name)}]`);
  const sections = parse(tidy);
  return (name) => {
    const entries = Object.entries(sections[headingOf(name)] ?? {});
    const profile = Object.fromEntries(
      entries.map(([key, value]) => [key.toLowerCase(), String(value) || undefined]),
    );
    return entries.length > 0 ? profile : undefined;
  };
}

function headingOf(name: string): string {
  return Buffer.from(name.trim().replace(/\s+/g, " ")).toString("hex");
}
