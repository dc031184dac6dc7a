import { fileURLToPath } from "node:url";
import { readOnlineScenarios } from "../../formats/read-scenarios.js";
import { driveSite } from "./drive.js";
import { createSocketLink } from "./links.js";

const DEMO_SITES = ["press-shop", "delivery-day"];
/** The demo scenarios' time unit is the minute, so ten hours of site time take two minutes. */
const MS_PER_UNIT = 200;

/** Drives the bundled scenarios against a service with `--clock events`, paced for viewing on the dashboard. */
export async function runDemo(url: string, token: string | undefined): Promise<void> {
  const runs = DEMO_SITES.map(async (site) => {
    const [{ scenario }] = await readOnlineScenarios(
      fileURLToPath(new URL(`../../../scenarios/${site}.json`, import.meta.url)),
    );
    const link = createSocketLink({ url, site, token });
    await driveSite(scenario, site, link, undefined, MS_PER_UNIT).finally(link.close);
  });
  await Promise.all(runs);
}
