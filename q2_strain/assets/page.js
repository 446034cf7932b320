// The page: widgets, controls, and sections that load when opened. See reports/page.py.
"use strict";

const Strain = (() => {
  const widgets = new Map();
  const sectionsByName = new Map();
  const sectionsByKey = new Map();
  const loads = new Map();
  const navigation = document.querySelector("nav");
  const overview = document.getElementById("overview");

  function element(parent, tag, className = "", text = "") {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.textContent = text;
    return parent.appendChild(made);
  }

  function format(value) {
    if (value === null || value === undefined || Number.isNaN(value)) return "";
    if (typeof value === "boolean") return value ? "yes" : "no";
    if (typeof value !== "number") return value;
    const size = Math.abs(value);
    if (size === Infinity) return value > 0 ? "∞" : "-∞";
    if (size !== 0 && (size < 1e-3 || size >= 1e9)) return value.toExponential(1);
    if (Number.isInteger(value) || size >= 100) {
      return value.toLocaleString("en-US", { maximumFractionDigits: 1 });
    }
    return value.toPrecision(3);
  }

  function shorten(text, length) {
    const letters = [...text];
    return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
  }

  // Counts unfinished work, so that whoever drives the page can tell when it is drawn.
  function track(work) {
    Strain.pending += 1;
    return work.finally(() => (Strain.pending -= 1));
  }

  // A page opened from a local file may not fetch, but it may add scripts.
  function load(path) {
    if (!loads.has(path)) {
      loads.set(path, new Promise((resolve, reject) => {
        const script = element(document.head, "script");
        script.onload = resolve;
        script.onerror = () => reject(new Error(`${path} is missing from the report's folder.`));
        script.src = path;
      }));
    }
    return loads.get(path);
  }

  function download(fileName, text, type) {
    const anchor = document.createElement("a");
    anchor.href = URL.createObjectURL(new Blob([text], { type }));
    anchor.download = fileName;
    anchor.click();
    setTimeout(() => URL.revokeObjectURL(anchor.href), 60000);
  }

  function link(parent, text, name, tab = null) {
    const target = sectionsByName.get(name)?.find((section) => !tab || section.tab === tab);
    const made = element(parent, target ? "a" : "span", "", text);
    if (target) made.href = `#${target.key}`;
    return made;
  }

  function labelled(parent, label, tag, properties) {
    return Object.assign(element(element(parent, "label", "", label), tag), properties);
  }

  function select(parent, label, options, onChange, chosen = 0) {
    const menu = labelled(parent, label, "select", { onchange: () => onChange(menu.selectedIndex) });
    for (const option of options) element(menu, "option", "", option);
    menu.selectedIndex = chosen;
    return menu;
  }

  function number(parent, label, value, onChange) {
    const onchange = () => Number.isNaN(box.valueAsNumber) || onChange(box.valueAsNumber);
    const box = labelled(parent, label, "input", { type: "number", step: "any", value, onchange });
    return box;
  }

  function checkbox(parent, label, checked, onChange) {
    const onchange = () => onChange(box.checked);
    const box = labelled(parent, label, "input", { type: "checkbox", checked, onchange });
    return box;
  }

  function button(parent, label, onclick) {
    return Object.assign(element(parent, "button", "", label), { onclick });
  }

  function search(parent, placeholder, onChange) {
    const box = element(parent, "input");
    const oninput = () => onChange(box.value.trim().toLowerCase());
    return Object.assign(box, { type: "search", placeholder, ariaLabel: placeholder, oninput });
  }

  // A figure takes the width of its place, so none is drawn until it is on show.
  function drawWaiting() {
    for (const place of document.querySelectorAll(".widget")) {
      if (!place.waiting || place.closest("[hidden], details:not([open])")) continue;
      const [kind, data] = place.waiting;
      place.waiting = null;
      widgets.get(kind)(place, data);
    }
  }

  function assign(parent, drawings) {
    parent.querySelectorAll(".widget").forEach((place, at) => (place.waiting = drawings[at]));
  }

  function receive({ key, html, widgets: drawings }) {
    const body = element(sectionsByKey.get(key).article, "div");
    body.innerHTML = html; // Escaped when the report was written.
    assign(body, drawings);
  }

  function makeArticle(section) {
    const article = element(overview.parentNode, "article");
    overview.after(article);
    element(article, "h1", "", section.name);
    if (sectionsByName.get(section.name).length > 1) {
      const tabs = element(article, "div", "tabs");
      for (const other of sectionsByName.get(section.name)) {
        link(tabs, other.tab, other.name, other.tab).classList.toggle("current", other === section);
      }
    }
    return article;
  }

  async function show() {
    const section = sectionsByKey.get(location.hash.slice(1));
    if (section) section.article ??= makeArticle(section);
    for (const article of document.querySelectorAll("article")) {
      article.hidden = article !== (section?.article ?? overview);
    }
    for (const entry of navigation.querySelectorAll("a")) {
      entry.classList.toggle("current", entry.sectionName === section?.name);
      // Stepping through the species keeps to the open tab.
      const tabs = sectionsByName.get(entry.sectionName);
      if (tabs) entry.href = `#${(tabs.find(({ tab }) => tab === section?.tab) ?? tabs[0]).key}`;
    }
    if (section) {
      window.scrollTo(0, 0);
      await load(`sections/${section.key}.js`).catch((error) => {
        element(section.article, "p", "warning", error.message);
      });
    }
    drawWaiting();
  }

  function listSections() {
    navigation.hidden = false;
    element(navigation, "a", "", "Overview").href = "#overview";
    const entries = [];
    search(navigation, "Find a species", (wanted) => {
      for (const entry of entries) {
        entry.hidden = !`${entry.sectionName} ${entry.textContent}`.toLowerCase().includes(wanted);
      }
    });
    for (const [name, tabs] of sectionsByName) {
      const withoutGenus = name.replace(/^g__[^.]*\.(?=s__)/, "");
      const entry = Object.assign(link(navigation, withoutGenus, name), { sectionName: name, title: name });
      element(entry, "small", "", tabs.map(({ note }) => note).filter(Boolean).join(" · "));
      entries.push(entry);
    }
  }

  function start({ widgets: drawings, sections, colours }) {
    Strain.colours = colours;
    for (const section of sections) {
      sectionsByKey.set(section.key, section);
      sectionsByName.set(section.name, [...(sectionsByName.get(section.name) ?? []), section]);
    }
    if (sections.length) listSections();
    assign(overview, drawings);
    window.addEventListener("hashchange", () => track(show()));
    document.addEventListener("toggle", drawWaiting, true);
    track(show());
  }

  return {
    pending: 0,
    widget: (kind, draw) => widgets.set(kind, draw),
    controls: (parent) => element(parent, "div", "controls"),
    element, format, shorten, track, load, download, link,
    select, number, checkbox, button, search, receive, start,
  };
})();
