/** The cluster's erasure coding policies, and those of its files and folders. Paths here are absolute. */
import type { Abortable } from "../../base/deadline.ts";
import type { DfsClient } from "../client.ts";
import { during } from "../errors.ts";
import { type ErasureCodingPolicy, policyOf } from "../striped/policy.ts";

export interface ListedPolicy extends ErasureCodingPolicy {
  /** Only a policy that is enabled can be set on a folder. */
  readonly state: "ENABLED" | "DISABLED" | "REMOVED";
  /** What else an administrator has put in its schema. */
  readonly options: Readonly<Record<string, string>>;
}

export async function listPolicies(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<ListedPolicy[]> {
  const operation = { syscall: "listErasureCodingPolicies", path };
  const { ecPolicies } = await during(operation, client.namenode.getErasureCodingPolicies({}, { signal }));
  return ecPolicies.map((policy) => ({
    ...policyOf(policy, operation),
    state: policy.state ?? "ENABLED",
    options: Object.fromEntries(policy.schema?.options.map(({ key, value }) => [key, value]) ?? []),
  }));
}

export async function getPolicy(
  client: DfsClient,
  path: string,
  { signal }: Abortable,
): Promise<ErasureCodingPolicy | undefined> {
  const operation = { syscall: "getErasureCodingPolicy", path };
  const { ecPolicy } = await during(
    operation,
    client.namenode.getErasureCodingPolicy({ src: path }, { signal }),
  );
  return ecPolicy && policyOf(ecPolicy, operation);
}

export async function setPolicy(
  client: DfsClient,
  path: string,
  ecPolicyName: string | undefined,
  { signal }: Abortable,
): Promise<void> {
  const call = client.namenode.setErasureCodingPolicy({ src: path, ecPolicyName }, { signal });
  await during({ syscall: "setErasureCodingPolicy", path }, call);
}

export async function unsetPolicy(client: DfsClient, path: string, { signal }: Abortable): Promise<void> {
  const call = client.namenode.unsetErasureCodingPolicy({ src: path }, { signal });
  await during({ syscall: "unsetErasureCodingPolicy", path }, call);
}

export async function switchPolicy(
  client: DfsClient,
  syscall: "enableErasureCodingPolicy" | "disableErasureCodingPolicy",
  path: string,
  ecPolicyName: string,
  { signal }: Abortable,
): Promise<void> {
  await during({ syscall, path }, client.namenode[syscall]({ ecPolicyName }, { signal }));
}
