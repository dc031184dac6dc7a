import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";

/**
 * Returns an HTML page with one inlined script. Its Content Security Policy blocks other scripts and external
 * resources.
 * @param scriptName the script's import specifier within this package.
 * @param data embedded as JSON in the element with the id `data`. If omitted, the script may connect to its origin.
 */
export async function renderPage(scriptName: string, data?: object): Promise<string> {
  const code = await readFile(createRequire(import.meta.url).resolve(scriptName), "utf8");
  const hash = createHash("sha256").update(code).digest("base64");
  const securityPolicy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${hash}'${data ? "" : "; connect-src 'self'"}`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${securityPolicy}">
<link rel="icon" href="data:,">
<title>Sortie</title>
<body>
<noscript>This page draws its charts with JavaScript.</noscript>
${data ? `<script type="application/json" id="data">${JSON.stringify(data).replaceAll("<", "\\u003c")}</script>` : ""}
<script>${code}</script>
</body>
</html>
`;
}
