/** Keeps a developer's own Amazon account, and the machine's metadata service, out of reach of every test. */
export default function stayOffTheCloud() {
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
  process.env.AWS_EC2_METADATA_DISABLED = "true";
  // It is no address, so a test that names no endpoint fails before it connects.
  process.env.AWS_ENDPOINT_URL = "a test must name its own server";
}
