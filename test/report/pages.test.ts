import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { range } from "../../src/core/lists.js";
import { generate } from "../../src/index.js";
import { canLaunchBrowser, launchBrowser } from "../support/browser.js";
import {
  buildMachinesScenario,
  buildOrder,
  buildRoutingScenario,
  createTempDirectory,
  runCli,
} from "../support/builders.js";

const getTempPath = createTempDirectory();
const HTML_INJECTION = '</script><img src=x onerror="throw 1"><!--';
let browser;
let pageCount = 0;

/**
 * Runs the command with --report, and opens the page. `pageErrors` collects its errors, console messages and network
 * requests.
 */
async function openReport(...args) {
  const path = getTempPath(`${++pageCount}.html`);
  expect(runCli(...args, "--report", path)).toMatchObject({ status: 0 });
  const page = await browser.newPage();
  const pageErrors = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("console", (message) => pageErrors.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || pageErrors.push(request.url()));
  await page.goto(pathToFileURL(path).href);
  const getChart = (name) => page.locator(`svg[aria-label="${name}"]`);
  const setSlider = async (name, value) => {
    await page.getByLabel(name, { exact: true }).first().fill(value);
    await page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))");
  };
  return { page, pageErrors, getChart, setSlider };
}

describe.skipIf(!canLaunchBrowser)("in Chromium", () => {
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  test("a flow shop has a lane for each machine of each stage", async () => {
    const { getChart, pageErrors } = await openReport(
      "solve",
      getTempPath("flowshop.json", generate("flowshop-5")),
      "--work",
      "99",
    );
    expect(await getChart("Gantt chart").textContent()).toMatch(/a1.*b1.*c4/);
    expect(await getChart("Gantt chart").locator("rect").count()).toBe(15);
    expect(pageErrors).toEqual([]);
  });

  test("a Gantt chart shows setups, pauses, late jobs and calendar dates, and does not parse ids as HTML", async () => {
    const scenario = buildMachinesScenario({
      name: HTML_INJECTION,
      clock: { start: "2027-03-28T00:00:00", timeZone: "Europe/Berlin", unit: "minute" },
      machines: [{ id: HTML_INJECTION, family: "a", unavailable: [[250, 280]] }],
      setups: [{ from: "a", to: "b", duration: 20 }],
      jobs: [
        { id: HTML_INJECTION, family: "b", duration: 200, due: 100 },
        { id: "second", family: "b", duration: 60 },
      ],
    });
    const { page, pageErrors, getChart } = await openReport(
      "simulate",
      getTempPath("shop.json", scenario),
      "--policy",
      "fifo",
    );
    const gantt = getChart("Gantt chart");
    expect([await page.title(), await page.locator("h1").textContent(), await page.locator("img").count()]).toEqual([
      HTML_INJECTION,
      HTML_INJECTION,
      0,
    ]);
    // The setup, the late job, the second job on both sides of the pause, and the pause.
    expect(await gantt.locator('[aria-label="bar"] rect').count()).toBe(5);
    expect(await gantt.locator('[aria-label="text"] text').allTextContents()).toContain(HTML_INJECTION);
    // Daylight saving time starts at 02:00 on that date.
    const ticks = await gantt.locator('[aria-label="x-axis tick label"] text').allTextContents();
    expect(ticks.slice(0, 3)).toEqual(["00:00", "01:00", "03:00"]);
    await gantt.locator('[aria-label="bar"] rect').nth(1).hover({ force: true });
    await expect.poll(() => gantt.locator('[aria-label="tip"]').textContent()).toContain("late by 120");
    expect([await getChart("waiting").count(), pageErrors]).toEqual([1, []]);
  });

  test("zooming into 5,000 jobs shows their labels, and the print layout fits the page", async () => {
    const { page, pageErrors, getChart, setSlider } = await openReport(
      "simulate",
      getTempPath("many.json", generate("machines-varied-5000")),
      "--policy",
      "atcs",
    );
    const countMarks = (mark) => getChart("Gantt chart").locator(mark).count();
    expect(await countMarks('[aria-label="bar"] rect')).toBeGreaterThanOrEqual(5000);
    await setSlider("zoom", "0.95");
    await setSlider("position", "0.5");
    expect(await countMarks('[aria-label="bar"] rect')).toBeLessThan(200);
    expect(await countMarks('[aria-label="text"] text')).toBeGreaterThan(2);
    await page.emulateMedia({ media: "print" });
    await page.setViewportSize({ width: 700, height: 1000 });
    expect(await page.getByLabel("zoom").isVisible()).toBe(false);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(700);
    expect(pageErrors).toEqual([]);
  });

  test("the route map shows the legs and orders at the slider's time", async () => {
    const scenario = buildRoutingScenario({
      orders: [
        buildOrder("near", 4),
        { ...buildOrder(HTML_INJECTION, 4), y: 3 },
        buildOrder("later", -2, { release: 14 }),
      ],
    });
    const { pageErrors, getChart, setSlider } = await openReport(
      "simulate",
      getTempPath("map.json", scenario),
      "--policy",
      "nearest",
    );
    const countLegs = () => getChart("Route map").locator('[aria-label="link"] path').count();
    const getOrderIds = () => getChart("Route map").locator('[aria-label="text"] text').allTextContents();
    expect([await countLegs(), await getOrderIds()]).toEqual([5, ["near", HTML_INJECTION, "later"]]);
    await setSlider("time", "0.3");
    expect([await countLegs(), await getOrderIds(), pageErrors]).toEqual([2, ["near", HTML_INJECTION], []]);
  });

  test("solve, compare, stress and train each render their charts", async () => {
    const scenariosPath = getTempPath(
      "days.jsonl",
      range(6)
        .map((index) => JSON.stringify(generate("machines-online-3", 1, index)))
        .join("\n"),
    );
    const cases = [
      ["Route map", "solve", "scenarios/delivery-day.json", "--work", "200"],
      ["Paired differences", "compare", scenariosPath, "--policies", "wspt,fifo"],
      [
        "breakdowns",
        "stress",
        "scenarios/press-shop.json",
        "--policies",
        "wspt,edd",
        "--repeats",
        "2",
        "--cases",
        getTempPath("cases"),
      ],
      [
        "Held-out scenarios",
        "train",
        "machines-offline-8",
        "--steps",
        "20",
        "--generations",
        "0",
        "--held-out-days",
        "4",
        "--out",
        getTempPath("model.safetensors"),
      ],
    ];
    for (const [name, ...args] of cases) {
      const { pageErrors, getChart } = await openReport(...args);
      expect(await getChart(name).locator("circle").count(), name).toBeGreaterThan(1);
      expect(pageErrors).toEqual([]);
    }
  });
});
