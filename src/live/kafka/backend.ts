import { setTimeout } from "node:timers/promises";
import type { Backend } from "../backend.js";
import type { SiteRegistrySettings } from "../site-registry.js";
import { Cluster, type KafkaSettings } from "./cluster.js";
import { Membership } from "./membership.js";

const REJOIN_DELAY_MS = 1000;
/**
 * After this many failures, each within `FAILURE_RESET_INTERVAL_MS` of joining, `onFailure` is called, so that the
 * process exits and its supervisor detects the failure.
 */
const MAX_CONSECUTIVE_FAILURES = 10;
const FAILURE_RESET_INTERVAL_MS = 60_000;

/** Creates a backend that runs the sites of the partitions that the consumer group assigns to this process. */
export async function createKafkaBackend(
  kafkaSettings: KafkaSettings,
  settings: SiteRegistrySettings,
  onFailure: (error: unknown) => void,
): Promise<Backend> {
  const { log } = settings.monitor;
  const cluster = new Cluster(kafkaSettings, log);
  await cluster.connect(true);
  let membership = new Membership(cluster, settings);
  let isClosing = false;
  const getRegistries = () => [...membership.partitions.values()].map(({ registry }) => registry);

  const superviseMembership = async () => {
    for (let failureCount = 1; ; failureCount++) {
      const joinTimeMs = Date.now();
      const error = await membership.endPromise;
      if (Date.now() - joinTimeMs > FAILURE_RESET_INTERVAL_MS) failureCount = 1;
      if (isClosing) return;
      if (failureCount === MAX_CONSECUTIVE_FAILURES) throw error;
      log.warn({ err: error }, "rejoining the consumer group after a failure");
      await membership.leave(false);
      await setTimeout(REJOIN_DELAY_MS);
      if (isClosing) return;
      membership = new Membership(cluster, settings);
    }
  };
  superviseMembership().catch(onFailure);

  return {
    get unavailableReason() {
      const failureMessages = [...membership.partitions.values()].flatMap(({ failure }) => failure?.message ?? []);
      if (failureMessages.length > 0) return failureMessages.join("\n");
      return membership.hasJoined && !getRegistries().includes(undefined)
        ? undefined
        : "joining the consumer group, or taking over partitions";
    },
    listSiteRunners: () => getRegistries().flatMap((registry) => [...(registry?.runnersByName.values() ?? [])]),
    getSiteRunner: (name) =>
      getRegistries()
        .find((registry) => registry?.runnersByName.has(name))
        ?.runnersByName.get(name),
    async close() {
      isClosing = true;
      await membership.leave(true);
      await cluster.close();
    },
  };
}
