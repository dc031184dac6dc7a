import { replaceFile } from "../core/files.js";
import { renderPage } from "../core/page.js";
import type { Report } from "./model.js";

/** Writes `report` as one self-contained HTML file. User-supplied text is embedded only as data, never as markup. */
export async function writeReport(path: string, report: Report): Promise<void> {
  await replaceFile(path, await renderPage("#report-script", report));
}
