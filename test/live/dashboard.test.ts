import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { canLaunchBrowser, launchBrowser } from "../support/browser.js";
import { buildMachinesScenario, buildOrder, buildRoutingScenario, createTempDirectory } from "../support/builders.js";
import { buildEvent, startService } from "../support/service.js";

const getTempPath = createTempDirectory();
const HTML_INJECTION = '<img src=x onerror="throw 1">';
const SERVICE_ARGS = ["--clock", "events", "--policy", "fifo,nearest"];
let browser;

/** Opens the dashboard. `pageErrors` collects each page error, and each request to a URL outside `url`. */
async function openDashboard(url) {
  const page = await browser.newPage();
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || pageErrors.push(request.url()));
  await page.goto(url);
  const waitForText = (text, selector = "body") => page.locator(selector).getByText(text).first().waitFor();
  return { page, pageErrors, waitForText };
}

describe.skipIf(!canLaunchBrowser)("the dashboard, in Chromium", () => {
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  test("shows sites, charts, causes and unserved work, and reconnects after a restart", async () => {
    const args = ["--state", getTempPath("restart"), ...SERVICE_ARGS];
    const firstService = await startService(args);
    const { page, pageErrors, waitForText } = await openDashboard(firstService.url);
    await waitForText("No site is open yet");

    const jobs = [
      { id: HTML_INJECTION, duration: 10 },
      { id: "second", duration: 5 },
      { id: "third", duration: 5 },
      { id: "nowhere", duration: {} },
    ];
    await firstService.post("shop", [
      buildEvent("site.opened", { site: buildMachinesScenario() }),
      buildEvent("work.arrived", { jobs }),
    ]);
    await firstService.post("shop", buildEvent("work.completed", { at: 12, id: HTML_INJECTION }));
    await firstService.post("vans", [
      buildEvent("site.opened", { site: buildRoutingScenario() }),
      buildEvent("work.arrived", { orders: [buildOrder("parcel", 5)] }),
    ]);
    await waitForText("second", 'svg[aria-label="Gantt chart"]');
    await waitForText(`work completed: ${HTML_INJECTION}`);
    await waitForText("no machine");
    expect(await page.locator(".tiles").innerText()).toMatch(
      /waiting\s+1\s.*decisions\s+2\s.*p99 latency\s+[\d.]+ ms/s,
    );
    await page.getByRole("link", { name: "vans" }).click();
    await waitForText("parcel", 'svg[aria-label="Route map"]');
    await page.getByRole("link", { name: "shop" }).click();

    await firstService.kill();
    await waitForText("Reconnecting");
    const secondService = await startService([...args, "--port", firstService.port]);
    await secondService.post("shop", buildEvent("work.completed", { at: 17, id: "second" }));
    await waitForText("third on m1");
    for (const expectedText of ["second on m1", "no machine", "Live"]) await waitForText(expectedText);
    expect(pageErrors).toEqual([]);
  });

  test("shows no site until the correct token is submitted", async () => {
    const { url } = await startService(["--state", getTempPath("token"), "--token", "secret", ...SERVICE_ARGS]);
    const body = JSON.stringify(buildEvent("site.opened", { site: buildMachinesScenario() }));
    await fetch(`${url}/sites/hidden/events`, { method: "POST", body, headers: { authorization: "Bearer secret" } });
    for (const path of ["/", "/sites", "/sites/hidden/board"]) expect((await fetch(url + path)).status).toBe(401);
    const { page, waitForText } = await openDashboard(url);
    const submitToken = async (token) => {
      await page.getByLabel("Token").fill(token);
      await page.getByRole("button").click();
    };
    await submitToken("guess");
    await waitForText("The token is wrong");
    expect(await page.content()).not.toContain("site=hidden");
    await submitToken("secret");
    await waitForText("hidden", "nav");
  });

  test("bounds the DOM size after 2,000 decisions", async () => {
    const { url, post, get } = await startService(["--state", getTempPath("busy"), ...SERVICE_ARGS]);
    const machines = range(10).map((index) => ({ id: `m${index}` }));
    const jobs = range(2000).map((index) => ({ id: `j${index}`, duration: 1 }));
    await post("busy", [
      buildEvent("site.opened", { site: buildMachinesScenario({ machines }) }),
      buildEvent("work.arrived", { jobs }),
    ]);
    const { page, waitForText, pageErrors } = await openDashboard(url);
    for (const time of range(199))
      await post(
        "busy",
        range(10).map((index) => buildEvent("work.completed", { at: time + 1, id: `j${10 * time + index}` })),
      );
    await waitForText("j1999 on");
    expect((await get("/sites/busy/board")).machines.jobs).toHaveLength(300);
    expect(await page.locator("*").count()).toBeLessThan(1500);
    expect(pageErrors).toEqual([]);
  });

  test("serve --demo shows progress without external events", async () => {
    const { url } = await startService(["--demo"]);
    const { page, waitForText, pageErrors } = await openDashboard(url);
    await page.getByRole("link", { name: "press-shop" }).click();
    await waitForText("work completed: WO-");
    expect(pageErrors).toEqual([]);
  });
});
