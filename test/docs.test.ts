import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { check, simulate, solve } from "../src/index.js";
import { createTempDirectory, ROOT } from "./support/builders.js";
import { CLI_COMMAND, startService } from "./support/service.js";

const getTempPath = createTempDirectory();
const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const readPage = (page) => readFileSync(join(ROOT, page), "utf8");
const extractExamples = (language) =>
  PAGES.flatMap((page) =>
    [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, code]) => [page, code]),
  );

test.each(extractExamples("json"))("a scenario in %s has a valid result with no unserved work", async (_, code) => {
  const scenario = JSON.parse(code);
  const result = await (scenario.kind === "flowshop" ? solve : simulate)(scenario, { work: 200 });
  expect(check(scenario, result)).toMatchObject({ valid: true, unserved: 0 });
});

test.each(extractExamples("js"))("a program in %s runs", async (_, code) => {
  const service = code.includes("sortie/client") ? await startService(["--state", getTempPath("state")]) : undefined;
  const args = ["--input-type=module", "--eval", code.replace("http://127.0.0.1:8080", service?.url)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT });
  expect(stdout).toMatch(/\d/);
  expect(stdout).not.toMatch(/undefined|NaN|false/);
});

const PAGES_WITH_COMMANDS = [
  "compare",
  "custom-policies",
  "training",
  "neural-planners",
  "tutorial-press-shop",
  "tutorial-deliveries",
];

test.each(PAGES_WITH_COMMANDS)("the commands in docs/%s.md run", async (name) => {
  const cwd = getTempPath(name);
  mkdirSync(cwd);
  for (const directory of ["scenarios", "examples"]) symlinkSync(join(ROOT, directory), join(cwd, directory));
  let [stdout, url] = ["", ""];
  for (const [, code] of extractExamples("sh").filter(([page]) => page === `docs/${name}.md`)) {
    // The docs run `serve` in a separate terminal. Here it runs in the background, on a free port.
    const [, serveArgs] = /^npx sortie serve (.*) --port 8080\n$/.exec(code) ?? [];
    if (serveArgs !== undefined) ({ url } = await startService(serveArgs.split(" "), { cwd }));
    const script = code
      .replaceAll("npx sortie", `"${CLI_COMMAND.join('" "')}"`)
      .replace("http://127.0.0.1:8080", url)
      .replace(/--pace \w+/, "--pace 0.1ms");
    if (serveArgs === undefined) stdout += (await promisify(execFile)("sh", ["-ec", script], { cwd })).stdout;
  }
  expect(stdout).toMatch(/cost/);
  expect(stdout).not.toMatch(/undefined|NaN|Infinity/);
});

test.each(PAGES)("the links in %s resolve to existing files and headings", (page) => {
  const links = [...readPage(page).matchAll(/\]\(([^)#]*)(?:#([^)]+))?\)/g)];
  const brokenLinks = links.filter(([, path, heading]) => {
    const targetText = readPage(path === "" ? page : join(page, "..", path));
    return (
      heading !== undefined &&
      !new RegExp(`^#+ ${heading.replaceAll("-", "[ -]")}$`, "im").test(targetText.replace(/[`,]/g, ""))
    );
  });
  expect(brokenLinks.map(([link]) => link)).toEqual([]);
});

test("the published declarations compile without tfjs, and without @types packages other than node", async () => {
  const args = [
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--types",
    "node",
    "--listFiles",
    "dist/index.d.ts",
    "dist/live/client.d.ts",
  ];
  const { stdout } = await promisify(execFile)(join(ROOT, "node_modules/.bin/tsc"), args, { cwd: ROOT });
  const packages = new Set(stdout.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+(?!.*node_modules)/g));
  expect([...packages].filter((name) => /tensorflow|@types\/(?!node)/.test(name))).toEqual([]);
});
