import { join } from "node:path";
import { type AgentName, DEFAULT_STATE_DIR, type Setup } from "./setup.ts";

/** They differ so that both agents can run on one host. */
const MONITORING_PORTS = { edge: 41414, collector: 41415 };

/** One word of a setting, in which systemd would otherwise act on blanks, quotes, backslashes and `%`. */
function word(text: string): string {
  return /^[\w/.=-]+$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}

/** It expands `$` too, but only in a command's arguments. */
function commandLine(words: readonly string[]): string {
  return words.map((text, index) => word(index === 0 ? text : text.replaceAll("$", () => "$$"))).join(" ");
}

export function systemdUnit(agent: AgentName, setup: Setup): string {
  const { confDir, stateDir, hadoopConfDir, user, howdah } = setup;
  const flags = [
    "-n",
    agent,
    "-f",
    join(confDir, `${agent}.conf`),
    "--monitor",
    `${MONITORING_PORTS[agent]}`,
  ];
  const surroundings = [
    `User=${user}`,
    stateDir === DEFAULT_STATE_DIR && "StateDirectory=howdah",
    agent === "collector" && hadoopConfDir && `Environment=${word(`HADOOP_CONF_DIR=${hadoopConfDir}`)}`,
  ];
  return `[Unit]
Description=howdah ${agent} agent
After=network-online.target
Wants=network-online.target

[Service]
${surroundings.filter(Boolean).join("\n")}
ExecStart=${commandLine([...howdah, "agent", ...flags])}
ExecReload=kill -HUP $MAINPID
# The agent ends the commands of its exec sources itself, and takes up to 40 s to stop.
KillMode=mixed
TimeoutStopSec=60
Restart=on-failure
RestartSec=5
LimitNOFILE=65536
ProtectSystem=full

[Install]
WantedBy=multi-user.target
`;
}
