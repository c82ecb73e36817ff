// A shared fleet with a bit of everything: Spark, a job, a queue, and instances that boot or drain.

import { workers } from "./server.js";

/** @param {string} bootTime */
const config = (bootTime) => `
provider = { kind = "sim", boot_time = "${bootTime}" }
fleet = { max_instances = 48, objective = "cost" }
instance_types = [
  { name = "m7.4xl", resources = { memory = "64g", cpus = 16 }, price = 0.77 },
  { name = "r7.4xl", resources = { memory = "128g", cpus = 16 }, price = 1.01 },
]
tenants.analytics.weight = 2
tenants.research.quota.memory = "2t"
tenants.platform = {}
`;

/** @param {number} workers @param {string} memory @param {number} cpus */
const spark = (workers, memory, cpus) => ({ workers, resources: { memory, cpus }, master_memory: "4g" });

/** Starts the server. @param {import("./server.js").Server} server */
export async function stageScene(server) {
  await server.start(config("0s"));
  await server.up("etl-nightly", { tenant: "analytics", spark: spark(38, "40g", 4) });
  await server.up("features", { tenant: "research", spark: spark(24, "48g", 6) });
  await server.up("gateway", workers(36, "10g", { tenant: "platform", priority: 5 }));
  await server.up("notebooks", workers(26, "16g", { tenant: "research" }));
  const task = { resources: { memory: "12g", cpus: 2 }, command: ["./reindex"] };
  await server.call("POST", "jobs", { name: "reindex", tenant: "platform", tasks: 34, ...task });
  await server.call("GET", "jobs/reindex?wait=running");
  const report = { cluster: "etl-nightly", command: ["./report"], resources: { memory: "2g" } };
  await server.call("POST", "runs", { name: "revenue-daily", ...report });
  await server.call("POST", "runs", { name: "sessions-hourly", timeout: "1s", ...report });
  await server.call("GET", "runs/sessions-hourly?wait=ended");
  await server.kill();
  await server.start(config("9m"));
  await server.up("backfill", { tenant: "analytics", spark: spark(12, "56g", 7) }, "starting");
  await server.up("training", workers(12, "60g", { tenant: "research" }), "queued");
}
