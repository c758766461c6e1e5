// Conveniences on top of pages that work without them.

const REFRESH_MS = 5000;
const TIME_FORMATS = {
  hour: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  day: { month: "short", day: "numeric" },
  full: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
};
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function enhance(root) {
  for (const element of root.querySelectorAll("time, [data-time]")) {
    const moment = new Date(element.dataset.time ?? element.dateTime);
    element.textContent = moment.toLocaleString(undefined, TIME_FORMATS[element.dataset.unit ?? "full"]);
  }
  for (const button of root.querySelectorAll(".copy")) button.hidden = !navigator.clipboard;
}

function isInUse(region) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && region.contains(selection.anchorNode);
  const moved = [...region.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);
  const scrolled = [...region.querySelectorAll(".scroll")].some((table) => table.scrollLeft);
  return selected || moved || scrolled || region.querySelector(":focus-visible, a:hover") !== null;
}

async function refresh(button) {
  const response = await fetch(location.href).catch(() => null);
  const fresh = response?.ok && !response.redirected && parse(await response.text());
  button.classList.toggle("offline", !fresh);
  button.textContent = fresh ? "Live" : "Offline";
  if (!fresh) return;
  enhance(fresh);
  for (const region of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(region.id);
    if (next && next.innerHTML !== region.innerHTML && !isInUse(region)) region.replaceChildren(...next.childNodes);
  }
}

function keepLive(button) {
  const isOn = () => button.getAttribute("aria-pressed") === "true";
  button.hidden = false;
  button.addEventListener("click", () => button.setAttribute("aria-pressed", !isOn()));
  const tick = async () => {
    try {
      if (isOn() && !document.hidden) await refresh(button);
    } finally {
      setTimeout(tick, REFRESH_MS);
    }
  };
  setTimeout(tick, REFRESH_MS);
}

function showThreshold(slider) {
  const panel = slider.closest(".threshold");
  const levels = panel.dataset.levels.split(" ").map(Number);
  const level = levels[slider.value].toLocaleString("en");
  const failing = Number(panel.dataset.failing.split(" ")[slider.value]);
  const rate = (failing / panel.dataset.scored).toLocaleString("en", { style: "percent", maximumSignificantDigits: 3 });
  panel.querySelector("[data-level]").textContent = level;
  panel.querySelector("[data-rate]").textContent = rate;
  panel.querySelector("[data-count]").textContent = failing.toLocaleString("en");
  slider.setAttribute("aria-valuetext", level);
  const x = `${((slider.valueAsNumber + 0.5) * 100) / levels.length}%`;
  for (const end of ["x1", "x2"]) panel.querySelector(".cursor").setAttribute(end, x);
}

async function postInPlace(form) {
  const region = document.getElementById(form.dataset.inPlace);
  region.setAttribute("aria-busy", "true");
  region.textContent = "Checking…";
  const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) })
    .catch(() => null);
  const page = parse(response ? await response.text() : "");
  const shown = page.getElementById(region.id) ?? page.getElementById("problem");
  region.replaceChildren(...(shown?.childNodes ?? ["spanguard did not answer. Reload the page and try again."]));
  region.removeAttribute("aria-busy");
  region.scrollIntoView({ block: "nearest" });
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".threshold input")) showThreshold(target);
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-auto] select")) return;
  sessionStorage.setItem("focus", target.name); // so that the keyboard stays on the list after the page has loaded
  target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.inPlace) return;
  event.preventDefault();
  postInPlace(event.target);
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

enhance(document);
document.getElementsByName(sessionStorage.getItem("focus"))[0]?.focus();
sessionStorage.removeItem("focus");
const live = document.getElementById("live");
if (live) keepLive(live);
