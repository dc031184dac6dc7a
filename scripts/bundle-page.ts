// Bundles the browser scripts of the reports and the dashboard, and appends the licenses of the bundled libraries.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  entryPoints: { page: "src/report/page/main.ts", dashboard: "src/report/page/dashboard.ts" },
  outdir: "dist/report",
  bundle: true,
  minify: true,
  metafile: true,
  loader: { ".css": "text" },
});
for (const [outfile, output] of Object.entries(metafile.outputs)) {
  const inputs = Object.entries(output.inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0);
  const packageDirectories = new Set(
    inputs.flatMap(([path]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const licenses = new Set(
    [...packageDirectories].map((directory) => readFileSync(`${directory}/LICENSE`, "utf8").trim()),
  );
  writeFileSync(outfile, `/*\n${[...licenses].join("\n\n")}\n*/\n`, { flag: "a" });
}
