import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

function findChromium() {
  try {
    return execFileSync(
      "sh",
      ["-c", "command -v chromium || command -v chromium-browser || command -v google-chrome"],
      { encoding: "utf8" },
    ).trim();
  } catch {
    return undefined;
  }
}

const executablePath = findChromium();
/** Browser tests are skipped without Chromium, unless CI is set. */
export const canLaunchBrowser = executablePath !== undefined || process.env.CI !== undefined;

export const launchBrowser = () =>
  chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"] });
