import type { SiteSummary, SiteViewModel } from "../../live/dashboard/types.js";
import { createPanels } from "./dashboard-panels.js";
import { createElement } from "./elements.js";
import styleSheet from "./style.css";

// The page polls the current state instead of subscribing to events, so its load is independent of the event rate.
const POLL_INTERVAL_MS = 500;
const REQUEST_TIMEOUT_MS = 10_000;
/** The poll interval grows so that rendering takes at most about this fraction of the wall-clock time. */
const MAX_RENDER_TIME_FRACTION = 0.25;
const MAX_TABS = 40;

const statusElement = Object.assign(createElement("p", "status"), { role: "status" });
const tabBar = createElement("nav", "");
const mainElement = createElement("main", "");
const tokenField = Object.assign(createElement("input", ""), { type: "password", autocomplete: "off" });
const loginForm = Object.assign(
  createElement(
    "form",
    "",
    createElement("label", "", "Token ", tokenField),
    " ",
    createElement("button", "", "Connect"),
  ),
  { hidden: true },
);
document.head.append(createElement("style", "", styleSheet));
document.body.append(
  createElement("header", "", createElement("h1", "", "Sortie"), tabBar, statusElement),
  loginForm,
  mainElement,
);

/** The serialised dependencies from which each container was last rendered. */
const renderKeysByElement = new WeakMap<Element, string>();

function renderIfChanged(container: Element, dependencies: unknown, render: () => (Node | string)[]): void {
  const key = JSON.stringify(dependencies);
  if (renderKeysByElement.get(container) !== key) container.replaceChildren(...render());
  renderKeysByElement.set(container, key);
}

function setStatus(state: "live" | "disconnected", message: string): void {
  statusElement.dataset.state = state;
  statusElement.textContent = message;
  mainElement.classList.toggle("stale", state === "disconnected");
}

class UnauthorizedError extends Error {}

async function fetchJson<Body>(path: string): Promise<Body> {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (response.status === 401)
    throw new UnauthorizedError(token ? "The token is wrong" : "The service requires a token");
  if (!response.ok) throw new Error((await response.json()).error);
  return response.json();
}

function renderTab({ site, waiting: waitingCount }: SiteSummary, isSelected: boolean): HTMLElement {
  const link = Object.assign(createElement("a", "", site, createElement("small", "", `${waitingCount} waiting`)), {
    href: `#${new URLSearchParams({ site })}`,
  });
  if (isSelected) link.ariaCurrent = "page";
  return link;
}

/** Fetches and renders the selected site. Returns the render time in milliseconds. */
async function refreshDashboard(): Promise<number> {
  const { sites } = await fetchJson<{ sites: SiteSummary[] }>("sites");
  const requestedName = new URLSearchParams(location.hash.slice(1)).get("site");
  const selectedSite = sites.find(({ site }) => site === requestedName) ?? sites.at(0);
  const viewModel =
    selectedSite && (await fetchJson<SiteViewModel>(`sites/${encodeURIComponent(selectedSite.site)}/board`));
  const startMs = performance.now();
  const listedSites = sites.filter((summary, index) => index < MAX_TABS || summary === selectedSite);
  // Counts are updated without replacing the links, since replacing a link during a click would drop the click.
  renderIfChanged(tabBar, [listedSites.map(({ site }) => site), sites.length, selectedSite?.site], () => [
    ...listedSites.map((summary) => renderTab(summary, summary === selectedSite)),
    ...(sites.length > listedSites.length
      ? [`and ${sites.length - listedSites.length} more; add #site=NAME to the address`]
      : []),
  ]);
  for (const [index, countElement] of tabBar.querySelectorAll("small").entries())
    countElement.textContent = `${listedSites[index].waiting} waiting`;
  document.title = selectedSite ? `${selectedSite.site} – Sortie` : "Sortie";
  const panels = viewModel ? createPanels(viewModel) : [];
  renderIfChanged(mainElement, panels.length, () =>
    viewModel
      ? panels.map(() => createElement("div", ""))
      : [createElement("p", "", "No site is open yet. Send sortie.site.opened, or try sortie serve --demo.")],
  );
  for (const [index, { dependencies, render }] of panels.entries())
    renderIfChanged(mainElement.children[index], [selectedSite?.site, dependencies], () => [render()]);
  setStatus("live", "Live");
  return performance.now() - startMs;
}

let triggerRefresh = () => {};
addEventListener("hashchange", () => triggerRefresh());
loginForm.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", tokenField.value.trim());
  tokenField.value = "";
  triggerRefresh();
});

async function pollService(): Promise<never> {
  for (;;) {
    let renderMs = 0;
    try {
      if (!document.hidden) renderMs = await refreshDashboard();
      loginForm.hidden = true;
    } catch (error) {
      loginForm.hidden = !(error instanceof UnauthorizedError);
      if (error instanceof UnauthorizedError)
        for (const container of [tabBar, mainElement]) renderIfChanged(container, "unauthorized", () => []);
      setStatus("disconnected", error instanceof UnauthorizedError ? error.message : "Reconnecting…");
    }
    await new Promise<void>((resolve) => {
      triggerRefresh = resolve;
      setTimeout(resolve, Math.max(POLL_INTERVAL_MS, renderMs / MAX_RENDER_TIME_FRACTION));
    });
  }
}
void pollService();
